package charts

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	kubeclient "knative.dev/pkg/client/injection/kube/client"

	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// ErrPending is wrapped by the error for a chart that is on its way. The key runs again when the fetch ends.
var ErrPending = errors.New("it is being fetched")

// Fetcher gets charts for controllers and admission handlers.
type Fetcher struct {
	settings watch.Setting[settings.Settings]
	store    *store
	secrets  corev1client.SecretsGetter
}

// New returns a fetcher over the process's one cache. Call it in a constructor.
func New(ctx context.Context) (*Fetcher, error) {
	setting, err := settings.Watch(ctx)
	if err != nil {
		return nil, err
	}
	transport := transportFrom(ctx)
	shared, err := controller.Shared(ctx, func(ctx context.Context) (*store, error) { return newStore(ctx, transport), nil })
	if err != nil {
		return nil, err
	}
	return &Fetcher{setting, shared, kubeclient.Get(ctx).CoreV1()}, nil
}

// Get returns a definition's archive, which must not be changed, or nil for a CUE definition. Its reads are tracked.
// It waits for a repository only in the first second of a fetch, and then returns [ErrPending].
func (f *Fetcher) Get(ctx context.Context, d render.Definition) ([]byte, error) {
	if d.Helm == nil {
		return nil, nil
	}
	return resolve(d, sources{
		hosts: f.settings.Get(ctx).ChartHosts,
		configMap: func(name string) (*corev1.ConfigMap, error) {
			return watchOne[*corev1.ConfigMap](ctx, d.Namespace, name)
		},
		secret: func(name string) (*corev1.Secret, error) { return watchOne[*corev1.Secret](ctx, d.Namespace, name) },
		remote: func(r remote) ([]byte, error) { return f.store.get(ctx, r) },
	})
}

// watchOne caches one object and no other of its kind. It returns nil for one that is absent.
func watchOne[T reconciler.Object](ctx context.Context, namespace, name string) (T, error) {
	informer := watch.Typed[T](ctx, watch.Namespaces(namespace), watch.Fields(fields.OneTermEqualSelector("metadata.name", name).String()))
	object, err := watch.For(ctx, informer).Get(ctx, namespace, name)
	if apierrors.IsNotFound(err) {
		var none T
		return none, nil
	}
	return object, err
}

type transportKey struct{}

// WithTransport returns a context whose fetchers send their requests through rt.
func WithTransport(ctx context.Context, rt http.RoundTripper) context.Context {
	return context.WithValue(ctx, transportKey{}, rt)
}

func transportFrom(ctx context.Context) http.RoundTripper {
	rt, _ := ctx.Value(transportKey{}).(http.RoundTripper)
	return rt
}

// Local gets charts with no cluster and no cache.
type Local struct {
	// Hosts may be contacted.
	Hosts settings.Allowed
	// ConfigMaps and Secrets are what definitions can name. One with no namespace is in every namespace.
	ConfigMaps []*corev1.ConfigMap
	Secrets    []*corev1.Secret
	// FindSecret, if set, is asked for the other Secrets of the definition's namespace. It returns nil for an absent one.
	FindSecret func(name string) (*corev1.Secret, error)
}

// Get returns a definition's archive, or nil for a CUE definition.
func (l Local) Get(ctx context.Context, d render.Definition) ([]byte, error) {
	if d.Helm == nil {
		return nil, nil
	}
	return resolve(d, sources{
		hosts:     l.Hosts,
		configMap: func(name string) (*corev1.ConfigMap, error) { return find(l.ConfigMaps, d.Namespace, name), nil },
		secret: func(name string) (*corev1.Secret, error) {
			if secret := find(l.Secrets, d.Namespace, name); secret != nil || l.FindSecret == nil {
				return secret, nil
			}
			return l.FindSecret(name)
		},
		remote: func(r remote) ([]byte, error) { return r.fetch(ctx, transportFrom(ctx)) },
	})
}

func find[T reconciler.Object](objects []T, namespace, name string) (none T) {
	for _, o := range objects {
		if o.GetName() == name && (o.GetNamespace() == namespace || o.GetNamespace() == "") {
			return o
		}
	}
	return none
}

func invalid(format string, args ...any) error {
	return render.Errorf(render.InvalidChart, format, args...)
}

// about puts the definition's name before an error, and keeps its kind.
func about(d render.Definition, err error) error {
	if fault, ok := errors.AsType[*render.Error](err); ok {
		return invalid("the chart of definition %q: %s", d.Name, fault.Message)
	}
	return fmt.Errorf("the chart of definition %q: %w", d.Name, err)
}
