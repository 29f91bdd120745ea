package children_test

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/kubeconfig"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

func owner(value string) *widget {
	return &widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "w"}, Spec: testkit.WidgetSpec{Value: value}}
}

// at is a ConfigMap with nothing but its NAMESPACE/NAME.
func at(key string) *corev1.ConfigMap {
	namespace, name, _ := strings.Cut(key, "/")
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func annotate(key, annotation, value string) rt.Action {
	return rt.Change(at(key), func(cm *corev1.ConfigMap) { metav1.SetMetaDataAnnotation(&cm.ObjectMeta, annotation, value) })
}

var explored = rt.Options{Explore: true, Given: rt.Objects{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "far"}}}}

func TestOneSetUnderFaults(t *testing.T) {
	t.Parallel()
	rt.Table{{
		Name:   "renames and holds",
		Given:  rt.Objects{owner("a b")},
		Steps:  rt.Steps{rt.Apply(owner("c ?b"))},
		Want:   rt.Objects{at("default/b"), at("default/c")},
		Expect: rt.Expectations{rt.Absent(at("default/a"))},
	}, {
		Name:   "leaves another namespace",
		Given:  rt.Objects{owner("far/a")},
		Steps:  rt.Steps{rt.Has(at("far/a")), rt.Apply(owner("a"))},
		Want:   rt.Objects{rt.YAML(`{apiVersion: test.trimtab.dev/v1, kind: Widget, metadata: {namespace: default, name: w, finalizers: null}}`)},
		Expect: rt.Expectations{rt.Absent(at("far/a"))},
	}, {
		Name:   "cleans up, but not an unowned object",
		Given:  rt.Objects{owner("a far/a"), at("far/b")},
		Steps:  rt.Steps{rt.Has(at("far/a")), rt.Delete(owner(""))},
		Want:   rt.Objects{at("far/b")},
		Expect: rt.Expectations{rt.Absent(at("default/a"), at("far/a"), owner(""))},
	}, {
		Name:   "keeps what is protected",
		Given:  rt.Objects{owner("a far/a")},
		Steps:  rt.Steps{annotate("default/a", children.PruneAnnotation, "disabled"), annotate("far/a", children.PruneAnnotation, "disabled"), rt.Delete(owner(""))},
		Want:   rt.Objects{at("default/a"), at("far/a")},
		Expect: rt.Expectations{rt.Absent(owner(""))},
	}, {
		Name:  "adopts what is handed over",
		Given: rt.Objects{owner("far/a"), at("far/a")},
		Steps: rt.Steps{rt.Error("belongs to no one"), annotate("far/a", children.AdoptAnnotation, "default/w")},
		Want:  rt.Objects{&corev1.ConfigMap{ObjectMeta: at("far/a").ObjectMeta, Data: configMap("").Data}},
	}}.With(explored).Run(t, syncing(named))
}

func TestMovingBetweenSetsUnderFaults(t *testing.T) {
	t.Parallel()
	rt.Table{{
		Name:   "there and back",
		Given:  rt.Objects{owner("a x|")},
		Steps:  rt.Steps{rt.Apply(owner("|x")), rt.Apply(owner("x|"))},
		Expect: rt.Expectations{rt.Absent(at("default/a"))},
		Invariants: rt.Expectations{rt.Check("x exists once the second set is recorded", func(ctx context.Context, c *rt.Cluster) error {
			w, err := rt.Get(ctx, c, owner(""))
			if err == nil && w.Annotations[inventory] != "" {
				_, err = rt.Get(ctx, c, at("default/x"))
				return err
			}
			return nil
		})},
		Want: rt.Objects{at("default/x")},
	}}.With(explored).Run(t, twoSets())
}

func TestAnotherClusterUnderFaults(t *testing.T) {
	t.Parallel()
	remote := define("widgets", func(ctx context.Context) fn {
		config, err := kubeconfig.Read(ctx, rt.Kubeconfig("east"))
		var east *watch.Cluster
		if err == nil {
			east, err = watch.Connect(ctx, "east", config)
		}
		set := children.NewSet(ctx, "main").WithClusters(func(context.Context, reconciler.Object, string) (*watch.Cluster, error) { return east, err })
		return func(ctx context.Context, w *widget) error {
			_, err := set.In("east").Sync(ctx, w, named(w)...)
			return err
		}
	})
	rt.Table{{
		Name:   "delivers, renames and cleans up",
		Given:  rt.Objects{owner("a")},
		Steps:  rt.Steps{rt.Apply(owner("b")), rt.Has(rt.In("east", at("default/b"))), rt.Delete(owner(""))},
		Expect: rt.Expectations{rt.Absent(rt.In("east", at("default/a"), at("default/b")), owner(""))},
	}}.With(explored).Run(t, remote)
}

func TestAClusterScopedOwnerUnderFaults(t *testing.T) {
	t.Parallel()
	namespaces := controller.Define("namespaces", func(ctx context.Context) (*controller.Controller, error) {
		set := children.NewSet(ctx, "main", &corev1.ConfigMap{})
		return controller.New(ctx, watch.Typed[*corev1.Namespace](ctx, watch.Labels("child")), reconciler.Func[*corev1.Namespace](
			func(ctx context.Context, ns *corev1.Namespace) error {
				_, err := set.Sync(ctx, ns, at("far/"+ns.Labels["child"]))
				return err
			}))
	})
	tenant := func(child string) *corev1.Namespace {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "tenant", Labels: labels.Set{"child": child}}}
	}
	rt.Table{{
		Name:  "needs no inventory for any namespace",
		Given: rt.Objects{tenant("a")},
		Steps: rt.Steps{rt.Apply(tenant("b"))},
		Want:  rt.Objects{rt.YAML(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: far, name: b, ownerReferences: [{name: tenant}]}}`)},
		Expect: rt.Expectations{
			rt.Writes("apply ConfigMap far/a", "apply ConfigMap far/b", "delete ConfigMap far/a"),
		},
	}}.With(explored).Run(t, namespaces)
}
