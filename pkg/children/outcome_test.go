package children_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

func TestClassify(t *testing.T) {
	invalid := apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, "p", nil)
	for want, errs := range map[children.ErrorClass][]error{
		children.NoError:   {nil},
		children.Pending:   {fmt.Errorf("waiting: %w", kube.ErrStale), errors.Join(kube.ErrStale, reconciler.RequeueAfter(time.Second))},
		children.Permanent: {invalid, reconciler.Permanent(errors.New("bad")), errors.Join(kube.ErrStale, &children.ConflictError{})},
		children.Retryable: {
			errors.New("down"), apierrors.NewBadRequest(`admission webhook "w" denied the request`),
			fmt.Errorf("cluster east: %w", errors.Join(invalid, apierrors.NewInternalError(errors.New("down")))),
		},
	} {
		for _, err := range errs {
			if got := children.Classify(err); got != want {
				t.Errorf("%v: got the class %d, want %d", err, got, want)
			}
		}
	}
}

func TestEachFailureHasItsOutcomeAndItsError(t *testing.T) {
	d := newDriver(t, func(s *children.Set) *children.Set { return s.As(metav1.NamespaceDefault, "deployer") })
	d.here().grant(metav1.NamespaceDefault, "deployer")
	d.sync(note("old", ""))
	d.createMap(configMap("taken"))
	d.list(note("fine", ""), note("taken", ""), note("Bad_Name", ""), service("s"), children.Hold(note("held", "")))
	live := d.outcomes(children.Unchanged, children.Conflict, children.Rejected, children.Forbidden, children.Held, children.Waiting)
	denied, ok := errors.AsType[*children.PermissionError](live[3].Err)
	if !ok || !apierrors.IsForbidden(denied) || denied.Resource.Resource != "services" || denied.Namespace != d.Namespace || !apierrors.IsInvalid(live[2].Err) {
		t.Errorf("got the errors %v and %+v", live[2].Err, denied)
	}
	if _, ok := children.Get[manifest](live, "old"); ok || !live[5].Unlisted {
		t.Errorf("the child that left the list is %+v", live[5])
	}
}

func TestAMissingNamespaceIsNoMissingObject(t *testing.T) {
	d := newDriver(t)
	d.list(at("nonesuch/a"))
	err := d.outcomes(children.Rejected)[0].Err
	if missing, ok := errors.AsType[*children.NamespaceError](err); !ok || missing.Name != "nonesuch" || apierrors.IsNotFound(err) {
		t.Errorf("got the error %#v", err)
	}
}

func TestPlanAndPreviewTellWhatSyncWouldDo(t *testing.T) {
	r := newRig(t)
	first := objects{note("same", ""), note("changed", "key: one"), children.Replaceable(job("a", "")), note("left", ""), note("slow", ""), claim("data")}
	second := objects{note("same", ""), note("changed", "key: two"), children.Replaceable(job("b", "")), note("new", "")}
	var planned atomic.Pointer[children.Live]
	r.begin("", define("widgets", func(ctx context.Context) fn {
		set := children.NewSet(ctx, "main")
		return func(ctx context.Context, w *widget) (err error) {
			if w.Spec.Value == "" {
				_, err = set.Sync(ctx, w, first...)
				return err
			}
			live, err := set.Plan(ctx, w, second...)
			planned.Store(&live)
			return err
		}
	}))
	r.change("plan")
	r.here().patch("slow", `{"metadata":{"finalizers":["example.com/slow"]}}`)
	r.here().delete("slow")
	r.succeeds()
	want := []children.Outcome{
		children.Unchanged, children.Updated, children.Replaced, children.Created, children.Pruned, children.Deleting, children.Retained,
	}
	if diff := cmp.Diff(want, outcomesOf(*planned.Load())); diff != "" {
		t.Errorf("Plan (-want +got):\n%s", diff)
	}

	r.createMap(configMap("taken"))
	was, uid := r.here().get("changed"), r.live(job("a", "")).GetUID()
	inside := note("inside", "")
	inside.SetNamespace(r.Namespace + "-new")
	preview := children.Preview{Config: r.Cluster.Config(), Controller: "widgets", Set: "main"}
	live := testkit.Must(preview.Plan(t.Context(), r.Get("Widget", "w"), append(slices.Clone(second),
		note("taken", ""), note("Bad_Name", ""), inside, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: inside.GetNamespace()}})...))(t)
	if diff := cmp.Diff(slices.Insert(want, 4, children.Conflict, children.Rejected, children.Created, children.Created), outcomesOf(live)); diff != "" {
		t.Fatalf("Preview (-want +got):\n%s", diff)
	}
	if text := fmt.Sprint(live[1].Object, live[1].Result); !strings.Contains(text, "key:one") || !strings.Contains(text, "key:two") {
		t.Errorf("before and after: %s", text)
	}
	r.here().wantUntouched(was)
	r.here().want("changed", "left", "same", "slow", "taken")
	r.wantUID(job("a", ""), uid)
	if all := testkit.Must(preview.Children(t.Context(), r.Get("Widget", "w")))(t); len(all) != len(first) {
		t.Errorf("got %d children, want %d", len(all), len(first))
	}
}

func TestAClaimThatWaitsForItsFirstConsumerIsReady(t *testing.T) {
	d := newDriver(t)
	data := claim("data")
	data.Object["spec"].(map[string]any)["storageClassName"] = d.Namespace
	d.sync(data)
	d.health("Progressing")
	class := parse(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: ` + d.Namespace + `},
		provisioner: example.com/none, volumeBindingMode: WaitForFirstConsumer}`)
	testkit.Must(d.client(class).Create(t.Context(), class, metav1.CreateOptions{}))(t)
	d.health("Ready")
	d.patchAs("scheduler", data, `{"metadata":{"annotations":{"volume.kubernetes.io/selected-node":"node"}}}`)
	d.health("Progressing")
}

func TestWithHealth(t *testing.T) {
	d := newDriver(t, func(s *children.Set) *children.Set {
		return s.WithHealth(health.For(schema.GroupKind{Kind: "ConfigMap"}, func(cm *corev1.ConfigMap) health.Result {
			return health.Result{Status: health.Status(cm.Data["status"])}
		}))
	})
	d.sync(note("a", "status: Failed"))
	d.health("Failed")
	d.sync(note("a", "status: Ready"))
	d.health("Ready")
}

func TestACustomResourceThatGetsNoStatusIsReadyInTheEnd(t *testing.T) {
	t.Parallel()
	gadget := parse(`{apiVersion: test.trimtab.dev/v1, kind: Gadget, metadata: {name: g}}`)
	reporting := define("widgets", func(ctx context.Context) fn {
		set, report := children.NewSet(ctx, "main"), children.NewSet(ctx, "report")
		return func(ctx context.Context, w *widget) error {
			live, err := set.Sync(ctx, w, gadget)
			if err == nil {
				_, err = report.Sync(ctx, w, note("health", "reason: "+live.Health().Reason))
			}
			return err
		}
	})
	reports := func(reason string) *unstructured.Unstructured {
		return parse(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: health}, data: {reason: ` + reason + `}}`)
	}
	rt.Table{{
		Name:  "after the grace period",
		Given: rt.Objects{rt.YAML(string(testkit.CRD("Gadget", true))), owner("")},
		Steps: rt.Steps{rt.Has(reports("Progressing")), rt.Advance(health.StatusGracePeriod), rt.Has(reports("Ready"))},
	}}.Run(t, reporting)
}
