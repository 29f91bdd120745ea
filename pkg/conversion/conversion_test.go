package conversion_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/admission"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/conversion"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

var named = metav1.ObjectMeta{Namespace: "default", Name: "a"}

func stashed(class string) metav1.ObjectMeta {
	meta := named
	meta.Annotations = map[string]string{"conversion.trimtab.dev/class": class}
	return meta
}

var v2v3 = conversion.Between(
	func(from *DiskV2, to *DiskV3) error { return conversion.CopyMatching(from, to) },
	func(from *DiskV3, to *DiskV2) error { return conversion.CopyMatching(from, to) })

func TestCopyMatchingSkipsAFieldOfAnotherType(t *testing.T) {
	var to struct {
		DiskV1
		Size  string `json:"size"`
		Class string `json:"class"`
	}
	err := conversion.CopyMatching(&DiskV2{ObjectMeta: stashed("1"), Size: 3, Class: "fast"}, &to)
	if err != nil || to.Size != "" || to.Class != "fast" || to.Annotations != nil {
		t.Errorf("got %+v, %v; want only the class", to, err)
	}
}

func TestTables(t *testing.T) {
	// The controller and the handler are written for v2, while the cluster stores v1.
	announcer := controller.Define("announcer", func(ctx context.Context) (*controller.Controller, error) {
		return controller.New(ctx, watch.Typed[*DiskV2](ctx), reconciler.Func[*DiskV2](func(ctx context.Context, disk *DiskV2) error {
			reconciler.Eventf(ctx, "Seen", "%d %s", disk.Size, disk.Class)
			return nil
		}))
	})
	classes := admission.Define("classes", func(context.Context) (*admission.Handler, error) {
		return admission.Mutate(func(_ context.Context, disk *DiskV2) error {
			if disk.Size > 100 {
				disk.Class = "cheap"
			}
			return nil
		})
	})
	rt.Table{{
		Name:   "an object is served in both versions",
		Given:  rt.Objects{&DiskV2{ObjectMeta: named, Size: 3, Class: "fast"}},
		Want:   rt.Objects{&DiskV1{ObjectMeta: stashed(`"fast"`), GiB: 3}, &DiskV2{ObjectMeta: named, Size: 3, Class: "fast"}},
		Expect: rt.Expectations{rt.Event("Normal Seen 3 fast")},
	}, {
		Name:  "an edit in the old version keeps the new one's field",
		Steps: rt.Steps{rt.Apply(&DiskV2{ObjectMeta: named, Size: 3, Class: "fast"}), rt.Change(&DiskV1{ObjectMeta: named}, func(d *DiskV1) { d.GiB = 4 })},
		Want:  rt.Objects{&DiskV2{ObjectMeta: named, Size: 4, Class: "fast"}},
	}, {
		Name:  "a handler sees a request for another version in its own",
		Steps: rt.Steps{rt.Apply(&DiskV1{ObjectMeta: named, GiB: 200})},
		Want:  rt.Objects{&DiskV1{ObjectMeta: stashed(`"cheap"`), GiB: 200}},
	}, {
		Name:   "a damaged annotation does not hide the object",
		Given:  rt.Objects{&DiskV1{ObjectMeta: stashed(`{`), GiB: 3}},
		Expect: rt.Expectations{rt.Event("Normal Seen 3")},
	}}.With(rt.Options{CRDs: rt.Objects{rt.YAML(diskCRD)}, Explore: true}).Run(t, Versions, announcer, classes)
}

func TestAChainWithNoCRD(t *testing.T) {
	rt.Table{{
		Name:  "v3 reaches v1 through v2",
		Steps: rt.Steps{rt.Apply(&DiskV3{ObjectMeta: named, Size: 3, Class: "fast"})},
		Want:  rt.Objects{&DiskV1{ObjectMeta: stashed(`"fast"`), GiB: 3}},
	}}.Run(t, conversion.Define("versions", v2v3, conversion.Between(toV2, toV1)))
}

func TestAFailedConversionFailsTheRequest(t *testing.T) {
	rt.Table{{
		Name:   "nothing is stored",
		Steps:  rt.Steps{rt.Apply(&DiskV2{ObjectMeta: named, Size: 1000}).Denied(`converting Disk "default/a" from v2 to v1: too large`)},
		Expect: rt.Expectations{rt.Absent(&DiskV1{ObjectMeta: named})},
	}}.With(rt.Options{CRDs: rt.Objects{rt.YAML(diskCRD)}}).Run(t, conversion.Define("versions", conversion.Between(toV2, func(from *DiskV2, to *DiskV1) error {
		if from.Size > 999 {
			return errors.New("too large")
		}
		return toV1(from, to)
	})))
}

func TestBadDefinitions(t *testing.T) {
	v1v2 := conversion.Between(toV2, toV1)
	for want, pairs := range map[string][]conversion.Pair{
		"nothing to convert":          nil,
		"make it with conversion":     {{}},
		"needs two functions":         {conversion.Between(toV2, nil)},
		"already a way from v1 to v2": {v1v2, v1v2},
		"already a way from v1 to v1": {conversion.Between(func(_, _ *DiskV1) error { return nil }, func(_, _ *DiskV1) error { return nil })},
		"each kind needs a Define":    {conversion.Between(func(*DiskV1, *corev1.Pod) error { return nil }, func(*corev1.Pod, *DiskV1) error { return nil })},
	} {
		if err := testkit.Build(conversion.Define("bad", pairs...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
	if err := conversion.Stash(&DiskV1{}, "a b", 1); err == nil {
		t.Error("a name that no annotation can have was accepted")
	}
}
