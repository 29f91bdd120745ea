package revision

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

func runs(revision string) rt.Expectation {
	return rt.Has(rt.YAML(`{apiVersion: trimtab.dev/v1alpha1, kind: ApplicationBinding, metadata: {name: prod}, status: {desired: {revision: ` + revision + `}}}`))
}

// backedUp is a revision with its true digest, first stored long ago.
func backedUp(t *testing.T, number int64, image string) *v1alpha1.StoredRevision {
	r := restored(t, number, image)
	r.Labels[labelDigest], _, _ = contentOf(number, image).digest()
	r.Annotations = map[string]string{annotationCreated: "1999-01-01T00:00:00Z"}
	return r
}

func asLegacy(r *v1alpha1.StoredRevision) *appsv1.ControllerRevision {
	return &appsv1.ControllerRevision{ObjectMeta: r.ObjectMeta, Revision: r.Revision, Data: r.Data}
}

func TestPinsNameContent(t *testing.T) {
	t.Parallel()
	extra := template("extra", "one")
	withLatest := func(number int64, image string) runtime.Object {
		return shop(image, "annotations: {"+annotationLatest+": "+strings.TrimPrefix(pin(number, image), "shop-v")+"}")
	}
	rt.Table{{
		Name:   "in an empty cluster a pin does not take the content that now has its number",
		Given:  rt.Objects{extra, shop("untested"), binding(pin(1, "approved"), "")},
		Expect: rt.Expectations{exactly("shop-v1"), rt.Error("shop-v1 holds other content")},
	}, {
		Name:   "it finds its content under another number",
		Given:  rt.Objects{extra, shop("approved"), binding(pin(7, "approved"), "")},
		Steps:  rt.Steps{rt.Apply(shop("b")), rt.Apply(shop("c")), rt.Apply(shop("d"))},
		Expect: rt.Expectations{runs("shop-v1"), exactly("prod-snapshot-1", "shop-v1", "shop-v3", "shop-v4")},
	}, {
		Name:   "a bare name is refused, with the pin to write",
		Given:  rt.Objects{extra, shop("a"), binding("shop-v1", "")},
		Expect: rt.Expectations{exactly("shop-v1"), rt.Error("write " + pin(1, "a"))},
	}, {
		Name:  "an Application that is restored first keeps its number, and history waits for the pin",
		Given: rt.Objects{extra, withLatest(4, "d")},
		Steps: rt.Steps{
			latest("shop-v4"), rt.Apply(backedUp(t, 1, "a")), rt.Apply(backedUp(t, 2, "b")), rt.Apply(backedUp(t, 3, "c")),
			rt.Apply(binding(pin(1, "a"), "")),
		},
		Expect: rt.Expectations{latest("shop-v4"), runs("shop-v1")},
	}, {
		Name: "it keeps the bare pins of a revision that had been migrated",
		Given: rt.Objects{
			extra, binding("shop-v4", ""), shop("d", "annotations: {"+annotationLatest+": "+strings.TrimPrefix(pin(4, "d"), "shop-v")+" "+labelMigrated+"}"),
		},
		Expect: rt.Expectations{runs("shop-v4")},
	}, {
		Name:  "a binding whose snapshot is missing does not take a trait that has changed",
		Given: rt.Objects{extra, shop("a"), binding(pin(1, "a"), "")},
		Steps: rt.Steps{
			rt.Apply(template("extra", "two")), rt.Delete(named("prod-snapshot-1")), exactly("shop-v1"), rt.Error("what it was is in prod-snapshot-1"),
			rt.Change(&v1alpha1.ApplicationBinding{ObjectMeta: metav1.ObjectMeta{Name: "prod"}}, func(b *v1alpha1.ApplicationBinding) {
				delete(b.Annotations, annotationTraits)
			}),
		},
		Expect: rt.Expectations{exactly("prod-snapshot-2", "shop-v1")},
	}, {
		Name:   "one that is restored with another spec leaves the number free",
		Given:  rt.Objects{shop("e", "annotations: {"+annotationLatest+": 4-0123456789ab}")},
		Expect: rt.Expectations{exactly("shop-v5")},
	}, {
		Name:   "another release's built-in makes no revision",
		Given:  rt.Objects{shop("a")},
		Steps:  rt.Steps{rt.Apply(builtIn("old")), latest("shop-v2"), rt.Apply(builtIn("new")), rt.Writes(), rt.Apply(shop("b"))},
		Expect: rt.Expectations{latest("shop-v3")},
	}}.With(options).Run(t, recorder, binder)
}

func TestMigration(t *testing.T) {
	t.Parallel()
	first, second := asLegacy(restored(t, 1, "a")), asLegacy(restored(t, 2, "b"))
	theirs := asLegacy(foreign("shop-v3"))
	rt.Table{{
		Name:   "ControllerRevisions are moved, and bare pins of them keep working",
		Given:  rt.Objects{template("extra", "one"), first, second, theirs, shop("b"), binding("shop-v1", "")},
		Expect: rt.Expectations{latest("shop-v2"), runs("shop-v1"), exactly("prod-snapshot-1", "shop-v1", "shop-v2"), rt.Absent(first), rt.Absent(second), rt.Has(theirs)},
	}, {
		Name:    "none is deleted before it is copied",
		Given:   rt.Objects{second, shop("b")},
		Failing: []rt.Request{{Verb: "create", Kind: "StoredRevision", Times: rt.Forever}},
		Expect:  rt.Expectations{rt.Has(second), rt.Error("migrating ControllerRevision shop-v2")},
	}, {
		Name:    "a move that was interrupted is finished",
		Given:   rt.Objects{second, shop("b")},
		Failing: []rt.Request{{Verb: "delete", Kind: "ControllerRevision"}},
		Expect:  rt.Expectations{latest("shop-v2"), exactly("shop-v2"), rt.Absent(second), rt.Error("deleting shop-v2")},
	}, {
		Name:   "one whose name holds other content stays",
		Given:  rt.Objects{shop("c")},
		Steps:  rt.Steps{rt.Apply(first)},
		Expect: rt.Expectations{rt.Has(first), exactly("shop-v1")},
	}}.With(options).Run(t, recorder, binder)
}
