package children_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// remote returns a namespace in a second control plane, and credentials that are good only there.
func (r *rig) remote() (shelf, *rest.Config) {
	r.t.Helper()
	cluster := clustertest.Shared(r.t, localcluster.Options{NoControllers: true})
	s := shelf{r.t, testkit.Must(kubernetes.NewForConfig(cluster.Config()))(r.t), clustertest.Namespace(r.t, cluster)}
	s.grant(s.namespace, "default", "list", "watch")
	kubeconfig := testkit.Must(cluster.ServiceAccountKubeconfig(r.t.Context(), s.namespace, "default"))(r.t)
	return s, testkit.Must(clientcmd.RESTConfigFromKubeConfig(kubeconfig))(r.t)
}

// delivering puts a ConfigMap, named after the cluster, into each cluster that the Widget's value names, and leaves the
// others. It abandons those whose names follow a "!".
func delivering(namespaces map[string]string, configs map[string]*rest.Config) controller.Definition {
	return define("widgets", func(ctx context.Context) fn {
		clusters := map[string]*watch.Cluster{}
		for name, config := range configs {
			clusters[name], _ = watch.Connect(ctx, name, config)
		}
		set := children.NewSet(ctx, "main").WithClusters(func(_ context.Context, _ reconciler.Object, name string) (*watch.Cluster, error) {
			if clusters[name] == nil {
				return nil, errors.New("no such cluster")
			}
			return clusters[name], nil
		})
		return func(ctx context.Context, w *widget) error {
			words := strings.Fields(w.Spec.Value)
			names := slices.DeleteFunc(slices.Concat(words, set.Clusters(w)), func(name string) bool { return name[0] == '!' })
			names = slices.Compact(slices.Sorted(slices.Values(names)))
			errs := make([]error, len(names))
			var running sync.WaitGroup
			for i, name := range names {
				running.Go(func() {
					switch {
					case slices.Contains(words, "!"+name):
						errs[i] = set.In(name).Abandon(ctx, w)
					case slices.Contains(words, name):
						_, errs[i] = set.In(name).Sync(ctx, w, &corev1.ConfigMap{
							ObjectMeta: metav1.ObjectMeta{Namespace: namespaces[name], Name: name}, Data: map[string]string{"key": "ours"},
						})
					default:
						_, errs[i] = set.In(name).Sync(ctx, w)
					}
				})
			}
			running.Wait()
			return errors.Join(errs...)
		}
	})
}

func TestChildrenInOtherClusters(t *testing.T) {
	r := newRig(t)
	east, eastConfig := r.remote()
	west, westConfig := r.remote()
	namespaces := map[string]string{"east": east.namespace, "west": west.namespace}
	both := delivering(namespaces, map[string]*rest.Config{"east": eastConfig, "west": westConfig})
	r.begin("east west", both)
	if refs := east.get("east").OwnerReferences; len(refs) > 0 {
		t.Errorf("a remote child has the owners %v", refs)
	}
	east.patch("east", `{"data":{"key":"theirs"}}`)
	r.Eventually("remote drift to be repaired", func() bool { return east.get("east").Data["key"] == "ours" })

	r.set("east")
	west.await()
	r.Eventually("the record of west to go", func() bool { return !strings.Contains(r.Get("Widget", "w").Annotations[inventory], "west") })
	east.want("east")
	r.change("east west")

	r.Host.Stop()
	r.Delete("Widget", "w")
	r.start(delivering(namespaces, map[string]*rest.Config{"west": westConfig}))
	r.fails("deletion waits", "cluster east: no such cluster", "trimtab.dev/orphan=unreachable")
	west.want()
	r.Patch("Widget", "w", `{"metadata":{"annotations":{"trimtab.dev/orphan":"unreachable"}}}`)
	r.ownerGoes()
	east.want("east")
}

// Two clusters may each have an owner of one name. Only a restore, which brings the inventory, makes one the other's successor.
func TestAChildInAnotherClusterGoesOnlyToARestoredOwner(t *testing.T) {
	r := newRig(t)
	east, config := r.remote()
	hub := func() controller.Definition {
		return delivering(map[string]string{"east": east.namespace}, map[string]*rest.Config{"east": config})
	}
	r.begin("east", hub())
	was, backup := east.get("east"), r.Get("Widget", "w").Annotations[inventory]
	recreate := func(annotation string) {
		r.Host.Stop()
		r.Patch("Widget", "w", `{"metadata":{"finalizers":null}}`)
		r.Delete("Widget", "w")
		r.Create("Widget", "w", testkit.WidgetSpec{Value: "east"})
		r.Patch("Widget", "w", fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, inventory, annotation))
		r.start(hub())
	}
	recreate("")
	r.fails("it already exists")
	east.wantUntouched(was)
	recreate(backup)
	r.succeeds()
	if is := east.get("east"); is.UID != was.UID || is.Labels[ownerLabel] != string(r.Get("Widget", "w").UID) {
		t.Errorf("after the restore it is %v", is)
	}
}

func TestAClusterThatIsGoneCanBeAbandoned(t *testing.T) {
	r := newRig(t)
	east, config := r.remote()
	namespaces := map[string]string{"east": east.namespace}
	r.begin("east", delivering(namespaces, map[string]*rest.Config{"east": config}))
	r.Host.Stop()

	impostor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "a private page", http.StatusBadGateway)
	}))
	defer impostor.Close()
	r.set("")
	r.start(delivering(namespaces, map[string]*rest.Config{"east": {Host: impostor.URL}}))
	if report := r.fails("cluster east", "502"); strings.Contains(report.Err.Error(), "private") {
		t.Errorf("the reply's body is in %v", report.Err)
	}
	if !strings.Contains(r.Get("Widget", "w").Annotations[inventory], "east") {
		t.Error("a cluster that could not be asked was forgotten")
	}
	r.change("!east")
	r.wantNoInventory()
	east.want("east")
}

func TestWhatFinalizeAbandonsIsNotCleanedUp(t *testing.T) {
	r := newRig(t)
	east, config := r.remote()
	r.begin("", controller.Define("widgets", func(ctx context.Context) (*controller.Controller, error) {
		cluster, err := watch.Connect(ctx, "east", config)
		set := children.NewSet(ctx, "main").WithClusters(func(context.Context, reconciler.Object, string) (*watch.Cluster, error) { return cluster, err })
		return controller.New(ctx, watch.Typed[*widget](ctx, watch.Namespaces(r.Namespace)), abandoning{set.In("east"), east.namespace})
	}))
	east.want("a")
	// The cache of the inventory's record then still has the cluster.
	defer r.Wire.Lag("controllerrevisions")()
	r.Delete("Widget", "w")
	r.ownerGoes()
	east.want("a")
}

type abandoning struct {
	set       *children.Set
	namespace string
}

func (a abandoning) Reconcile(ctx context.Context, w *widget) error {
	_, err := a.set.Sync(ctx, w, at(a.namespace+"/a"))
	return err
}

func (a abandoning) Finalize(ctx context.Context, w *widget) error { return a.set.Abandon(ctx, w) }
