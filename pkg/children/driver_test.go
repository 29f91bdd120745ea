package children_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

type manifest = *unstructured.Unstructured

// driver is a rig whose controller syncs what the test last listed. Each list is a new spec of the Widget.
type driver struct {
	*rig
	configure func(*children.Set) *children.Set

	mu    sync.Mutex
	lists []objects
	// last is the latest reconcile's, with the health that it saw.
	last struct {
		value  string
		live   children.Live
		health children.Health
		err    error
	}
	seen []children.Outcome
}

func newDriver(t *testing.T, configure ...func(*children.Set) *children.Set) *driver {
	t.Helper()
	d := &driver{rig: newRig(t), lists: []objects{nil}, configure: func(s *children.Set) *children.Set { return s }}
	if len(configure) > 0 {
		d.configure = configure[0]
	}
	d.begin("0", d.definition())
	return d
}

func (d *driver) definition() controller.Definition {
	return define("widgets", func(ctx context.Context) fn {
		set := d.configure(children.NewSet(ctx, "main"))
		return func(ctx context.Context, w *widget) error {
			var i int
			_, _ = fmt.Sscan(w.Spec.Value, &i)
			d.mu.Lock()
			list := d.lists[i]
			d.mu.Unlock()
			live, err := set.Sync(ctx, w, list...)
			health := live.Health()
			d.mu.Lock()
			defer d.mu.Unlock()
			d.last.value, d.last.live, d.last.health, d.last.err = w.Spec.Value, live, health, err
			for _, c := range live {
				d.seen = append(d.seen, c.Outcome)
			}
			return err
		}
	})
}

func (d *driver) restart() {
	d.t.Helper()
	d.Host.Stop()
	d.mu.Lock()
	d.last.value = ""
	d.mu.Unlock()
	d.start(d.definition())
}

// list changes the list, and does not wait.
func (d *driver) list(objs ...reconciler.Object) {
	d.t.Helper()
	d.mu.Lock()
	d.lists, d.seen = append(d.lists, objs), nil
	value := fmt.Sprint(len(d.lists) - 1)
	d.mu.Unlock()
	d.set(value)
}

func (d *driver) sync(objs ...reconciler.Object) {
	d.t.Helper()
	d.list(objs...)
	d.settles()
}

// settles waits until the latest list has been synced with no error, and nothing more happens.
func (d *driver) settles() {
	d.t.Helper()
	d.await("a sync with no error", func(children.Live, children.Health) bool { return d.last.err == nil })
}

func (d *driver) await(what string, check func(children.Live, children.Health) bool) {
	d.t.Helper()
	clustertest.Eventually(d.t, what, func() error {
		d.Settle()
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.last.value != fmt.Sprint(len(d.lists)-1) || !check(d.last.live, d.last.health) {
			return fmt.Errorf("the outcomes are %v, with %+v and the error %w", outcomesOf(d.last.live), d.last.health, d.last.err)
		}
		return nil
	})
}

func outcomesOf(live children.Live) (outcomes []children.Outcome) {
	for _, c := range live {
		outcomes = append(outcomes, c.Outcome)
	}
	return outcomes
}

// outcomes waits for them.
func (d *driver) outcomes(want ...children.Outcome) (got children.Live) {
	d.t.Helper()
	d.await(fmt.Sprint("the outcomes ", want), func(live children.Live, _ children.Health) bool {
		got = live
		return slices.Equal(outcomesOf(live), want)
	})
	return got
}

func (d *driver) health(reason string) {
	d.t.Helper()
	d.await("the health "+reason, func(_ children.Live, h children.Health) bool { return h.Reason == reason })
}

// saw checks that some reconcile of the latest list had an outcome.
func (d *driver) saw(want children.Outcome) {
	d.t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	if !slices.Contains(d.seen, want) {
		d.t.Errorf("got the outcomes %v, want %s among them", d.seen, want)
	}
}

// writesTo counts the controller's writes to objects of a name, refused ones included.
func (r *rig) writesTo(name string) int {
	return len(slices.DeleteFunc(r.Wire.Writes(), func(q testkit.Request) bool { return !strings.HasSuffix(q.Path, "/"+name) }))
}

// staysQuiet checks that neither another reconcile nor a restart writes an object.
func (d *driver) staysQuiet(obj manifest) {
	d.t.Helper()
	d.settles()
	writes := d.writesTo(obj.GetName())
	d.restart()
	d.settles()
	if got := d.writesTo(obj.GetName()) - writes; got > 0 {
		d.t.Errorf("a restart wrote %s %d times", obj.GetName(), got)
	}
}

func (r *rig) client(obj manifest) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	if slices.Contains([]string{"Namespace", "PersistentVolume", "ClusterRole", "ValidatingWebhookConfiguration", "StorageClass", "CustomResourceDefinition"}, obj.GetKind()) {
		return r.Dynamic.Resource(resource)
	}
	if obj.GetNamespace() != "" {
		return r.Dynamic.Resource(resource).Namespace(obj.GetNamespace())
	}
	return r.Dynamic.Resource(resource).Namespace(r.Namespace)
}

// live returns nil for an object that does not exist.
func (r *rig) live(obj manifest) manifest {
	r.t.Helper()
	live, err := r.client(obj).Get(r.t.Context(), obj.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return testkit.Must(live, err)(r.t)
}

// patchAs takes a merge patch, or a JSON patch.
func (r *rig) patchAs(manager string, obj manifest, patch string, subresource ...string) {
	r.t.Helper()
	kind := types.MergePatchType
	if patch[0] == '[' {
		kind = types.JSONPatchType
	}
	testkit.Must(r.client(obj).Patch(r.t.Context(), obj.GetName(), kind, []byte(patch), metav1.PatchOptions{FieldManager: manager}, subresource...))(r.t)
}

func (r *rig) remove(obj manifest) {
	r.t.Helper()
	if err := r.client(obj).Delete(r.t.Context(), obj.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}); err != nil {
		r.t.Fatal(err)
	}
}

// want checks that an object exists, is not being deleted, and that its JSON has each part, or lacks one that follows a "!".
func (r *rig) want(obj manifest, parts ...string) {
	r.t.Helper()
	live := r.live(obj)
	if live == nil || live.GetDeletionTimestamp() != nil {
		r.t.Fatalf("%s %s has been deleted", obj.GetKind(), obj.GetName())
	}
	live.SetManagedFields(nil)
	text := string(testkit.Must(live.MarshalJSON())(r.t))
	for _, part := range parts {
		if bare, absent := strings.CutPrefix(part, "!"); strings.Contains(text, bare) == absent {
			r.t.Errorf("want %s in %s", part, text)
		}
	}
}

func (r *rig) wantUID(obj manifest, uid types.UID) {
	r.t.Helper()
	r.want(obj, `"uid":"`+string(uid)+`"`)
}

func (r *rig) wantDeleted(obj manifest) {
	r.t.Helper()
	if live := r.live(obj); live != nil && live.GetDeletionTimestamp() == nil {
		r.t.Errorf("%s %s has not been deleted", obj.GetKind(), obj.GetName())
	}
}

func (r *rig) events(reason, part string) []corev1.Event {
	events := testkit.Must(r.Kube.CoreV1().Events(r.Namespace).List(r.t.Context(), metav1.ListOptions{}))(r.t)
	return slices.DeleteFunc(events.Items, func(e corev1.Event) bool { return e.Reason != reason || !strings.Contains(e.Message, part) })
}

func (r *rig) awaitEvent(reason, part string) {
	r.t.Helper()
	r.Eventually("an Event "+reason+" with "+part, func() bool { return len(r.events(reason, part)) > 0 })
}

// refuseRecords answers as the server does to a controller that has no permissions on ControllerRevisions.
func (r *rig) refuseRecords() {
	r.Wire.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if !strings.Contains(req.URL.Path, "/controllerrevisions") {
			return next.RoundTrip(req)
		}
		const status = `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Forbidden","code":403}`
		header := http.Header{"Content-Type": {"application/json"}}
		return &http.Response{StatusCode: http.StatusForbidden, Header: header, Body: io.NopCloser(strings.NewReader(status)), Request: req}, nil
	})
}

// denyUpdates installs an admission policy in the rig's namespace, and waits until it refuses a probe.
func (r *rig) denyUpdates(resource, message string, refused func() error) {
	r.t.Helper()
	policy := fmt.Sprintf(`---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [UPDATE], resources: [%s]}]},
  validations: [{expression: "false", message: %q}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s,
  validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}}}}`, r.Namespace, resource, message)
	if err := r.Cluster.Apply(r.t.Context(), []byte(policy)); err != nil {
		r.t.Fatal(err)
	}
	r.Eventually("the policy to be in force", func() bool { return refused() != nil })
}

// workload is the Deployment "web", with further fields of its spec, each followed by a comma, and of its container.
func workload(spec, container string) manifest {
	return parse(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {` + spec + ` selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: "web:1", ` + container + `}]}}}}`)
}

func claim(name string) manifest {
	return parse(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ` + name + `},
		spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
}

func annotated[T reconciler.Object](obj T, key, value string) T {
	obj = obj.DeepCopyObject().(T)
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{key: value}))
	return obj
}

func prunable[T reconciler.Object](obj T) T {
	return annotated(obj, children.PruneAnnotation, children.PruneEnabled)
}
