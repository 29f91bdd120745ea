package revision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	applicationinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/application"
	bindinginformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/applicationbinding"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// templates makes every type stand for the text of the ConfigMap of its name.
func templates(ctx context.Context) func(context.Context) Lookup {
	configMaps := watch.For(ctx, watch.Typed[*corev1.ConfigMap](ctx))
	return func(ctx context.Context) Lookup {
		return func(kind render.Kind, typ string) (render.Definition, error) {
			source, err := configMaps.Get(ctx, "default", typ)
			if err != nil {
				return render.Definition{}, err
			}
			return render.Definition{Kind: kind, Namespace: source.Data["namespace"], Name: typ, Template: source.Data["text"]}, nil
		}
	}
}

// recorder is the least that an Application's controller does with a store. A rollout uses the revision in its annotation.
var recorder = controller.Define("recorder", func(ctx context.Context) (*controller.Controller, error) {
	store, lookup := NewStore(ctx), templates(ctx)
	return controller.New(ctx, applicationinformer.Get(ctx), reconciler.Func[*v1alpha1.Application](func(ctx context.Context, app *v1alpha1.Application) error {
		snapshot, _, err := store.Record(ctx, app, lookup(ctx))
		if err != nil {
			return err
		}
		app.Status.LatestRevision = snapshot.Name
		if _, err := store.Load(ctx, app.Namespace, snapshot.Name); err != nil {
			return err
		}
		return store.Trim(ctx, app, app.Annotations["rollout"])
	}))
})

// binder gives each pinned binding the trait "extra".
var binder = controller.Define("binder", func(ctx context.Context) (*controller.Controller, error) {
	store, lookup, apps := NewStore(ctx), templates(ctx), watch.For(ctx, applicationinformer.Get(ctx))
	return controller.New(ctx, bindinginformer.Get(ctx), reconciler.Func[*v1alpha1.ApplicationBinding](func(ctx context.Context, b *v1alpha1.ApplicationBinding) error {
		app, err := apps.Get(ctx, b.Namespace, b.Spec.Application)
		if err != nil {
			return reconciler.Permanent(err)
		}
		base, err := store.LoadPin(ctx, app, b.Spec.Revision)
		if err != nil {
			return reconciler.Permanent(err)
		}
		components := slices.Clone(base.Spec.Components)
		components[0].Traits = []v1alpha1.Trait{{Type: "extra"}}
		snapshot, _, err := store.RecordBinding(ctx, app, b, base, components, lookup(ctx))
		if err != nil {
			return err
		}
		b.Status.Desired = snapshot
		return store.TrimBinding(ctx, b)
	}))
})

func template(name, text string) runtime.Object {
	return rt.YAML(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {namespace: default, text: %q}}`, name, text))
}

func builtIn(text string) runtime.Object {
	return rt.YAML(`{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {namespace: "", text: ` + text + `}}`)
}

func shop(image string, metadata ...string) runtime.Object {
	return rt.YAML(fmt.Sprintf(`{apiVersion: trimtab.dev/v1alpha1, kind: Application, metadata: {name: shop, %s},
  spec: {revisionHistoryLimit: 1, components: [{name: web, type: web, properties: {image: %q}}]}}`, strings.Join(metadata, ","), image))
}

func binding(pin, more string) runtime.Object {
	return rt.YAML(`{apiVersion: trimtab.dev/v1alpha1, kind: ApplicationBinding, metadata: {name: prod}, spec: {application: shop, revision: ` + pin + `, ` + more + `}}`)
}

func latest(name string) rt.Expectation {
	return rt.Has(rt.YAML(`{apiVersion: trimtab.dev/v1alpha1, kind: Application, metadata: {name: shop}, status: {latestRevision: ` + name + `}}`))
}

func named(name string) *v1alpha1.StoredRevision {
	return &v1alpha1.StoredRevision{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func foreign(name string) *v1alpha1.StoredRevision {
	r := named(name)
	r.Data = *raw(`{"theirs":true}`)
	return r
}

func exactly(want ...string) rt.Expectation {
	return rt.Check(fmt.Sprint("the StoredRevisions are ", want), func(ctx context.Context, c *rt.Cluster) error {
		all, err := rt.List(ctx, c, &v1alpha1.StoredRevision{})
		var got []string
		for _, r := range all {
			got = append(got, r.Name)
		}
		if slices.Sort(got); err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("they are %v", got)
		}
		return err
	})
}

// restored is a revision as a backup brings it back: with no owner, and made by another release for another UID.
func restored(t *testing.T, number int64, image string) *v1alpha1.StoredRevision {
	r := named(Name("shop", number))
	data, err := seal(contentOf(number, image))
	if err != nil {
		t.Fatal(err)
	}
	r.Revision, r.Data.Raw = number, data
	r.Labels = map[string]string{LabelKind: "Application", labelOwner: "shop", labelNumber: fmt.Sprint(number), labelDigest: "1-other", labelSource: "gone.99"}
	return r
}

var options = rt.Options{CRDs: rt.Objects{rt.Files("../../../config/300-crd-application.yaml", "../../../config/300-crd-applicationbinding.yaml", "../../../config/300-crd-storedrevision.yaml")}, Given: rt.Objects{template("web", "one")}}

func TestRecordUnderFaults(t *testing.T) {
	t.Parallel()
	explored := options
	explored.Explore = true
	rt.Table{{
		Name:  "each change makes one revision, and going back makes a new number",
		Given: rt.Objects{shop("a")},
		Steps: rt.Steps{latest("shop-v1"), rt.Apply(shop("b")), latest("shop-v2"), rt.Apply(shop("a"))},
		Waive: rt.Waivers{
			rt.SurvivesCoalescing: "a spec that the controller never saw makes no revision",
		},
		Expect: rt.Expectations{latest("shop-v3"), exactly("shop-v2", "shop-v3")},
	}}.With(explored).Run(t, recorder)
}

func TestStore(t *testing.T) {
	t.Parallel()
	leftover, future := restored(t, 1, "a"), restored(t, 1, "a")
	leftover.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "web", Controller: new(true)}}
	future.Labels[labelMigrated] = "true"
	future.Data = *raw(`{"format":2}`)
	crowd := rt.Objects{shop("a")}
	for n := range int64(maxSkips) {
		crowd = append(crowd, foreign(Name("shop", n+1)))
	}
	extra := func(snapshot, want string) rt.Expectation {
		return rt.Check(snapshot+" holds the trait "+want, func(ctx context.Context, c *rt.Cluster) error {
			r, err := rt.Get(ctx, c, named(snapshot))
			if err != nil {
				return err
			}
			content, err := Open(r)
			if got := content.Definitions[render.TraitKind]["extra"].Template; err == nil && got != want {
				err = errors.New("it holds " + got)
			}
			return err
		})
	}
	rt.Table{{
		Name:  "a changed definition makes a revision, and nothing else does",
		Given: rt.Objects{shop("a")},
		Steps: rt.Steps{
			rt.Apply(template("web", "two")), latest("shop-v2"),
			rt.Apply(shop("a", "labels: {team: a}")), rt.Writes(),
			// The one read that fails is not the restart's.
			rt.Fail(rt.Request{Verb: "get", Kind: "StoredRevision"}), rt.Restart(), rt.Writes(), rt.Error("").Times(0),
			rt.Delete(named("shop-v2")), rt.Error("reading revision shop-v2"),
		},
		Expect: rt.Expectations{latest("shop-v3")},
	}, {
		Name:   "a revision deleted by hand comes back under a new number",
		Given:  rt.Objects{shop("a")},
		Steps:  rt.Steps{rt.Apply(shop("b")), rt.Delete(named("shop-v2"))},
		Expect: rt.Expectations{latest("shop-v3"), exactly("shop-v1", "shop-v3")},
	}, {
		Name:   "another's name is skipped, and never trimmed or pinned",
		Given:  rt.Objects{foreign("shop-v1"), shop("a")},
		Steps:  rt.Steps{latest("shop-v2"), rt.Apply(shop("b")), rt.Apply(shop("c")), rt.Apply(binding("shop-v1", ""))},
		Expect: rt.Expectations{exactly("shop-v1", "shop-v3", "shop-v4"), rt.Has(foreign("shop-v1")), rt.Error("revision shop-v1 does not exist")},
	}, {
		Name:   "so many foreign names are an error",
		Given:  crowd,
		Expect: rt.Expectations{rt.Error("shop-v1 to shop-v20 belong to something else")},
	}, {
		Name:   "what another owner controls is not taken, though it says the same",
		Given:  rt.Objects{leftover, shop("a")},
		Expect: rt.Expectations{latest("shop-v2"), rt.Has(leftover)},
	}, {
		Name:  "a restored history is adopted, and makes no revision",
		Given: rt.Objects{restored(t, 6, "a"), restored(t, 7, "b"), shop("b")},
		Steps: rt.Steps{latest("shop-v7"), exactly("shop-v6", "shop-v7"), rt.Delete(shop("b"))},
		// The garbage collector follows the new ownerReferences.
		Expect: rt.Expectations{exactly(), rt.Error("").Times(0)},
	}, {
		Name:   "after a downgrade the spec is stored again, and a pin of the newer format is refused",
		Given:  rt.Objects{future, shop("a"), binding("shop-v1", "")},
		Expect: rt.Expectations{latest("shop-v2"), rt.Error("is in format 2")},
	}, {
		Name:  "a pin and a rollout keep their revisions until they let go",
		Given: rt.Objects{shop("a"), template("extra", "one")},
		Steps: rt.Steps{
			rt.Apply(binding(pin(1, "a"), "")), rt.Apply(shop("b", "annotations: {rollout: shop-v2}")),
			rt.Apply(shop("c", "annotations: {rollout: shop-v2}")), rt.Apply(shop("d", "annotations: {rollout: shop-v2}")),
			rt.Apply(shop("e", "annotations: {rollout: shop-v2}")), exactly("prod-snapshot-1", "shop-v1", "shop-v2", "shop-v4", "shop-v5"),
			rt.Delete(binding("shop-v1", "")), exactly("shop-v2", "shop-v4", "shop-v5"),
			rt.Apply(shop("e")),
		},
		Expect: rt.Expectations{exactly("shop-v4", "shop-v5")},
	}, {
		Name:   "nothing is trimmed while the server cannot say what is pinned",
		Given:  rt.Objects{shop("a")},
		Steps:  rt.Steps{rt.Apply(shop("b")), rt.Fail(rt.Request{Verb: "list", Kind: "ApplicationBinding", Times: rt.Forever}), rt.Apply(shop("c"))},
		Expect: rt.Expectations{exactly("shop-v1", "shop-v2", "shop-v3"), rt.Error("looking for pins")},
	}, {
		Name:   "a new Application does not reuse a number that a binding ran",
		Given:  rt.Objects{shop("a"), template("extra", "one")},
		Steps:  rt.Steps{rt.Apply(binding(pin(1, "a"), "")), rt.Delete(shop("a")), rt.Apply(shop("other"))},
		Expect: rt.Expectations{latest("shop-v2"), exactly("prod-snapshot-1", "shop-v2"), rt.Error("revision " + pin(1, "a") + " does not exist")},
	}, {
		Name:  "a binding keeps an added trait until its pin moves, and few snapshots",
		Given: rt.Objects{shop("a"), template("extra", "one")},
		Steps: rt.Steps{
			rt.Apply(binding(pin(1, "a"), "")), rt.Apply(template("extra", "two")), rt.Writes(), rt.Restart(), rt.Writes(),
			rt.Apply(binding(pin(1, "a"), "namespace: a")), rt.Apply(binding(pin(1, "a"), "namespace: b")), extra("prod-snapshot-3", "one"),
			rt.Apply(shop("b")), rt.Apply(binding(pin(2, "b"), "namespace: b")),
		},
		Expect: rt.Expectations{extra("prod-snapshot-4", "two"), exactly("prod-snapshot-2", "prod-snapshot-3", "prod-snapshot-4", "shop-v1", "shop-v2")},
	}}.With(options).Run(t, recorder, binder)
}

func contentOf(number int64, image string) Content {
	return Content{
		Application: "shop", Revision: Name("shop", number), Number: number,
		Spec:        v1alpha1.ApplicationSpec{ServiceAccountName: "default", RevisionHistoryLimit: 1, Components: []v1alpha1.Component{{Name: "web", Type: "web", Properties: raw(`{"image":"` + image + `"}`)}}},
		Definitions: map[render.Kind]map[string]render.Definition{render.ComponentKind: {"web": {Kind: render.ComponentKind, Namespace: "default", Name: "web", Template: "one"}}},
	}
}

func pin(number int64, image string) string {
	digest, _, _ := contentOf(number, image).digest()
	return Name("shop", number) + "-" + shortDigest(digest)
}
