package sharedmain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"knative.dev/pkg/system"

	"github.com/trimtab-dev/trimtab/pkg/kubeconfig"
)

// reachTimeout is how long the API server gets to answer the first request.
const reachTimeout = 10 * time.Second

// connection is the cluster that a process runs against.
type connection struct {
	config    *rest.Config
	namespace string
	inPod     bool
	// ownNamespace is set when the namespace is the program's own choice, so that it may be created.
	ownNamespace bool
}

func (p Process) connect(f *flags) (connection, error) {
	c, contextNamespace, err := p.load(f)
	if err != nil {
		return c, inputError{err}
	}
	c.namespace = cmp.Or(f.namespace, os.Getenv(system.NamespaceEnvKey))
	if c.namespace == "" && !c.inPod && p.Namespace != "" {
		c.namespace, c.ownNamespace = p.Namespace, true
	}
	c.namespace = cmp.Or(c.namespace, contextNamespace, metav1.NamespaceDefault)

	if c.config.QPS = float32(f.qps); f.qps == 0 {
		c.config.QPS = -1
	}
	c.config.Burst = cmp.Or(f.burst, max(1, int(2*f.qps)))
	// The server takes the default field manager from the user agent's first word.
	c.config.UserAgent = p.Name + "/trimtab"
	return c, nil
}

func (p Process) load(f *flags) (c connection, namespace string, err error) {
	if p.Config != nil {
		return connection{config: rest.CopyConfig(p.Config)}, "", nil
	}
	// Unlike kubectl, a process prefers its pod's credentials to a file that nobody named.
	if cmp.Or(f.kubeconfig, f.context, os.Getenv(clientcmd.RecommendedConfigPathEnvVar)) == "" {
		if c.config, err = rest.InClusterConfig(); err == nil {
			c.inPod = true
			namespace, _, _ = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
				&clientcmd.ClientConfigLoadingRules{}, &clientcmd.ConfigOverrides{}).Namespace()
			return c, namespace, nil
		}
	}
	c.config, namespace, err = kubeconfig.Load(f.kubeconfig, f.context)
	return c, namespace, err
}

// reach makes sure that there is an API server, and that it takes our credentials.
func (c connection) reach(ctx context.Context) error {
	client, err := kubernetes.NewForConfig(c.config)
	if err != nil {
		return inputError{fmt.Errorf("cannot use the kubeconfig: %w", err)}
	}
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	err = client.Discovery().RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error()
	if cause, ok := errors.AsType[*url.Error](err); ok {
		err = cause.Err
	}
	switch {
	case err == nil, apierrors.IsForbidden(err), apierrors.IsTooManyRequests(err):
		return nil
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s does not accept the credentials", c.config.Host)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("cannot reach the cluster at %s: no answer within %s", c.config.Host, reachTimeout)
	default:
		return fmt.Errorf("cannot reach the cluster at %s: %w", c.config.Host, err)
	}
}

// ensureNamespace is a courtesy. If it fails, whatever needs the namespace says so.
func (c connection) ensureNamespace(ctx context.Context, client kubernetes.Interface, log *zap.Logger) {
	if !c.ownNamespace {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	namespaces := client.CoreV1().Namespaces()
	if _, err := namespaces.Get(ctx, c.namespace, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return
	}
	if _, err := namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.namespace}}, metav1.CreateOptions{}); err == nil {
		log.Info("Created the system namespace", zap.String("namespace", c.namespace))
	}
}
