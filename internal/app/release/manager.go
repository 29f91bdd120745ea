package release

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/injection"

	"github.com/trimtab-dev/trimtab/internal/app/access"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/sizedcache"
	trimtabclient "github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned/typed/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/client/injection/client"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const (
	// discoveryLag is how long discovery may be behind a CRD's change.
	discoveryLag = 2 * time.Second
	// discoveryAge bounds how long an answer is used, for clusters whose CRDs may not be watched.
	discoveryAge = 10 * time.Minute
	// maxClusters bounds the clusters whose discovery is remembered.
	maxClusters = 1000
)

// Manager makes the sites of a controller, whose reads are tracked. It is safe for concurrent use.
type Manager struct {
	config   *rest.Config
	secrets  corev1client.SecretsGetter
	owners   trimtabclient.TrimtabV1alpha1Interface
	renderer render.Renderer
	reviewer *access.Reviewer

	mu       sync.Mutex
	catalogs sizedcache.Cache[*watch.Cluster, *catalog]
}

// NewManager is for a constructor.
func NewManager(ctx context.Context, renderer render.Renderer, reviewer *access.Reviewer) *Manager {
	return &Manager{
		config: injection.GetConfig(ctx), secrets: kubeclient.Get(ctx).CoreV1(), owners: client.Get(ctx).TrimtabV1alpha1(),
		renderer: renderer, reviewer: reviewer,
	}
}

// Site is for one reconcile. In this cluster it acts as the account, and in a remote one with the connection's credentials.
func (m *Manager) Site(owner Owner, account access.Account, clusterName string, remote *watch.Cluster) *Site {
	home := &tracked{reviewer: m.reviewer, account: account, direct: newDirect(func() *rest.Config {
		config := rest.CopyConfig(m.config)
		config.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:" + account.Namespace + ":" + account.Name}
		return config
	}, m.served(nil))}
	s := &Site{Owner: owner, Cluster: clusterName, renderer: m.renderer, home: home, destination: home, store: store{m.secrets, findReleases}}
	if remote != nil {
		s.destination = &tracked{remote: remote, direct: newDirect(remote.Config, m.served(remote))}
	}
	return s
}

// findReleases reads from one watch for all namespaces, or from one for each if the controller's role is bound so.
func findReleases(ctx context.Context, namespace string, selector labels.Selector) ([]*corev1.Secret, error) {
	secrets, err := watch.For(ctx, watch.Typed[*corev1.Secret](ctx, watch.Labels(ownerLabel))).List(ctx, namespace, selector)
	if apierrors.IsForbidden(err) {
		return watch.For(ctx, watch.Typed[*corev1.Secret](ctx, watch.Labels(ownerLabel), watch.Namespaces(namespace))).List(ctx, namespace, selector)
	}
	return secrets, err
}

// catalog is one cluster's discovery, which is asked again when a CRD or an APIService changes.
type catalog struct {
	// stale queues the readers once the server has certainly caught up with a change.
	stale *watch.Value[struct{}]

	mu      sync.Mutex
	served  *served
	version [sha256.Size]byte
	expires time.Time
}

func (m *Manager) served(remote *watch.Cluster) func(context.Context) (*served, error) {
	var known *served
	return func(ctx context.Context) (_ *served, err error) {
		if known != nil {
			return known, nil
		}
		m.mu.Lock()
		c, ok := m.catalogs.Get(remote)
		if !ok {
			const size = 1 << 20
			c = &catalog{stale: watch.NewValue("discovery", struct{}{})}
			m.catalogs.Put(remote, c, size, maxClusters*size)
		}
		m.mu.Unlock()
		config := rest.CopyConfig(m.config)
		if remote != nil {
			config = remote.Config()
		}
		config.Timeout = requestTimeout
		known, err = c.get(ctx, config, extensionsVersion(ctx, remote))
		return known, err
	}
}

func (c *catalog) get(ctx context.Context, config *rest.Config, version [sha256.Size]byte) (*served, error) {
	c.stale.Get(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.served != nil && version == c.version && time.Now().Before(c.expires) {
		return c.served, nil
	}
	asked := time.Now()
	served, err := discover(config, c.served)
	if err != nil {
		return nil, fmt.Errorf("asking for the cluster's APIs: %w", err)
	}
	if c.expires = asked.Add(discoveryAge); version != c.version {
		c.expires = asked.Add(discoveryLag)
		time.AfterFunc(discoveryLag, func() { c.stale.Set(struct{}{}) })
	}
	c.served, c.version = served, version
	return served, nil
}

// extensionsVersion changes with the CRDs and APIServices of a cluster, as far as they can be read.
func extensionsVersion(ctx context.Context, remote *watch.Cluster) (version [sha256.Size]byte) {
	h := sha256.New()
	for _, kind := range []schema.GroupVersionKind{
		{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}, {Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"},
	} {
		informer := watch.Metadata(ctx, kind, watch.In(remote), watch.Transform("identity", health.TrimMetadata))
		// A cache that cannot be read now queues the owner when it can.
		objects, _ := watch.For(ctx, informer).List(ctx, "", nil)
		for _, obj := range objects {
			_, _ = fmt.Fprintln(h, obj.Name, obj.ResourceVersion)
		}
	}
	h.Sum(version[:0])
	return version
}
