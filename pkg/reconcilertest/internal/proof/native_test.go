package proof

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/injection/clients/dynamicclient"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// native defines a Trimtab controller of widgets. build runs in its constructor.
func native(build func(context.Context) reconciler.Func[*widget]) subject {
	return subject{definition: controller.Define("widgets", func(ctx context.Context) (*controller.Controller, error) {
		return controller.New(ctx, watch.Typed[*widget](ctx), build(ctx))
	})}
}

func createIfAbsent(ctx context.Context, configMaps watch.Lister[*corev1.ConfigMap], c *corev1.ConfigMap) error {
	_, err := configMaps.Get(ctx, c.Namespace, c.Name)
	if err != nil && client.IgnoreNotFound(err) == nil {
		_, err = kubeclient.Get(ctx).CoreV1().ConfigMaps(c.Namespace).Create(ctx, c, metav1.CreateOptions{})
	}
	return err
}

// pruning keeps one child, named by the widget, and finds the former ones in the cluster.
var pruning = native(func(ctx context.Context) reconciler.Func[*widget] {
	pages := children.NewSet(ctx, "pages", &corev1.ConfigMap{})
	return func(ctx context.Context, w *widget) error {
		_, err := pages.Sync(ctx, w, configMap(w.Spec.Value, "page"))
		return err
	}
})

// Only a map knows the name of the child that is to be replaced, and a restart empties it.
func TestStateKeptInMemory(t *testing.T) {
	bug{
		story: story{
			given: objects{blog("old")}, steps: []step{{apply: blog("new")}},
			want: objects{configMap("new", "page")}, absent: objects{configMap("old", "")},
		},
		buggy: native(func(ctx context.Context) reconciler.Func[*widget] {
			configMaps, current := watch.For(ctx, watch.Typed[*corev1.ConfigMap](ctx)), map[types.UID]string{}
			return func(ctx context.Context, w *widget) error {
				if err := createIfAbsent(ctx, configMaps, ownedBy(w, configMap(w.Spec.Value, "page"))); err != nil {
					return err
				}
				if former := current[w.UID]; former != "" && former != w.Spec.Value {
					err := kubeclient.Get(ctx).CoreV1().ConfigMaps(w.Namespace).Delete(ctx, former, metav1.DeleteOptions{})
					if client.IgnoreNotFound(err) != nil {
						return err
					}
				}
				current[w.UID] = w.Spec.Value
				return nil
			}
		}),
		twin: pruning,
		rule: rt.SurvivesCoalescing, schedule: "down:1",
		says: []string{"(apply Widget default/blog) happens while the process is down", "ConfigMap default/old is extra"},
	}.prove(t)
}

// A set of names records the one-time set-up, and nothing ever takes a name out of it.
func TestSetUpOncePerName(t *testing.T) {
	bug{
		story: story{given: objects{blog("home")}, want: objects{configMap("home", "page")}},
		buggy: native(func(ctx context.Context) reconciler.Func[*widget] {
			configMaps, done := watch.For(ctx, watch.Typed[*corev1.ConfigMap](ctx)), map[string]bool{}
			return func(ctx context.Context, w *widget) (err error) {
				if key := w.Namespace + "/" + w.Name; !done[key] {
					err = createIfAbsent(ctx, configMaps, ownedBy(w, configMap(w.Spec.Value, "page")))
					done[key] = err == nil
				}
				return err
			}
		}),
		twin: pruning,
		rule: rt.SurvivesRecreation, schedule: "recreate:Widget:default/blog",
		says: []string{"Widget default/blog is deleted and created again", "ConfigMap default/home is missing"},
	}.prove(t)
}

// A choice is pinned in the spec, of which only the reconciler's own copy ever hears.
func TestDroppedSpecChange(t *testing.T) {
	pins := func(buggy bool) subject {
		return native(func(context.Context) reconciler.Func[*widget] {
			return func(ctx context.Context, w *widget) error {
				switch {
				case w.Spec.Value != "":
				case buggy:
					w.Spec.Value = "v1"
				default:
					_, err := dynamicclient.Get(ctx).Resource(testkit.Resource("Widget")).Namespace(w.Namespace).
						Patch(ctx, w.Name, types.MergePatchType, []byte(`{"spec":{"value":"v1"}}`), metav1.PatchOptions{})
					return err
				}
				w.Status.Value = "running " + w.Spec.Value
				return nil
			}
		})
	}
	bug{
		story: story{given: objects{blog("")}, want: objects{blogSaying("running v1")}},
		buggy: pins(true), twin: pins(false),
		rule: rt.NothingDropped,
		says: []string{`outside the status, which is never stored: {"spec":{"value":"v1"}}`},
	}.prove(t)
}

// A poller is started with a channel that never closes.
func TestLeakedGoroutine(t *testing.T) {
	polls := func(buggy bool) subject {
		return subject{definition: controller.Define("widgets", func(ctx context.Context) (*controller.Controller, error) {
			c, err := controller.New(ctx, watch.Typed[*widget](ctx), reconciler.Func[*widget](func(_ context.Context, w *widget) error {
				w.Status.Value = "polled"
				return nil
			}))
			if err != nil {
				return nil, err
			}
			poll := func(stop <-chan struct{}) {
				wait.Until(func() {
					if ctx.Err() == nil {
						c.Resync()
					}
				}, time.Hour, stop)
			}
			if buggy {
				go poll(wait.NeverStop)
				return c, nil
			}
			return c, controller.Go(ctx, func(ctx context.Context) { poll(ctx.Done()) })
		})}
	}
	bug{
		story: story{given: objects{blog("hello")}, want: objects{blogSaying("polled")}},
		buggy: polls(true), twin: polls(false),
		rule: rt.NoLeaks,
		says: []string{"goroutines outlive the process", "native_test.go"},
	}.prove(t)
}
