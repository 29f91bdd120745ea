package children_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/apply"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/instruments"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

func deployment(name, app string) *appsv1.Deployment {
	labels := map[string]string{"app": app}
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
			Containers: []corev1.Container{{
				Name: "web", Image: "nginx:1.27", Args: []string{"-g", "daemon off;"},
				Ports: []corev1.ContainerPort{{ContainerPort: 53}, {ContainerPort: 53, Protocol: corev1.ProtocolUDP}},
				Env: []corev1.EnvVar{{Name: "MODE", Value: "live"}, {Name: "POD", ValueFrom: &corev1.EnvVarSource{
					FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"},
				}}},
			}},
			Volumes: []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
		}},
	}}
}

func service(name string) *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{
		Selector: map[string]string{"app": name}, Ports: []corev1.ServicePort{{Port: 80}},
	}}
}

// assorted has kinds that the server defaults and normalises, typed and not, declared and not.
func assorted() controller.Definition {
	return define("widgets", func(ctx context.Context) fn {
		set := children.NewSet(ctx, "main", &appsv1.Deployment{}, &corev1.Service{}, &corev1.ConfigMap{})
		return func(ctx context.Context, w *widget) error {
			_, err := set.Sync(ctx, w, deployment("web", "web"), service("web"), configMap("a"),
				&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}, StringData: map[string]string{"pin": "1234", "none": ""}},
				parse(`{apiVersion: test.trimtab.dev/v1, kind: Gadget, metadata: {name: g, finalizers: []}, spec: {inner: {size: 1}, list: [1, {a: b}], none: {}}, status: {x: 1}}`),
				parse(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b, annotations: null},
					roleRef: {apiGroup: "", kind: Role, name: r}, subjects: [{kind: User, name: u}]}`),
				parse(`{apiVersion: batch/v1, kind: Job, metadata: {name: j, creationTimestamp: null}, spec: {template: {spec: {restartPolicy: Never,
					hostNetwork: false, nodeSelector: {}, volumes: [], containers: [{name: c, image: i, env: [], resources: {limits: {cpu: 0.5, memory: 1024Mi}}}]}}}}`),
			)
			return err
		}
	})
}

func (r *rig) install(kind string) {
	r.t.Helper()
	if err := r.Cluster.Apply(r.t.Context(), testkit.CRD(kind, true)); err != nil {
		r.t.Fatal(err)
	}
}

func TestAnApplyWithAnImpossibleVersionOnlyCreates(t *testing.T) {
	r := newRig(t)
	r.install("Gadget")
	for path, kind := range map[string]string{
		"/api/v1/namespaces/%s/configmaps/x":                `"apiVersion":"v1","kind":"ConfigMap"`,
		"/apis/test.trimtab.dev/v1/namespaces/%s/gadgets/x": `"apiVersion":"test.trimtab.dev/v1","kind":"Gadget"`,
	} {
		apply := func() error {
			return r.Kube.CoreV1().RESTClient().Patch(types.ApplyPatchType).AbsPath(fmt.Sprintf(path, r.Namespace)).
				Param("fieldManager", "test").Param("force", "true").
				Body([]byte(`{` + kind + `,"metadata":{"name":"x","resourceVersion":"` + apply.NoVersion + `"}}`)).Do(t.Context()).Error()
		}
		if err := apply(); err != nil {
			t.Errorf("%s, absent: %v", kind, err)
		}
		if err := apply(); !apierrors.IsConflict(err) {
			t.Errorf("%s, present: got %v, want a conflict", kind, err)
		}
	}
}

func TestSettledCostsNoRequestAndARestartNoWrite(t *testing.T) {
	r := newRig(t)
	r.install("Gadget")
	r.begin("", assorted())
	for _, w := range r.Wire.Writes() {
		if w.Code >= http.StatusMultipleChoices {
			t.Errorf("a write was refused: %+v", w)
		}
	}
	if got := len(r.Wire.Writes()); got != 10 {
		t.Errorf("got %d writes, want one for each of 7 children, two for the inventory and one for the status: %+v", got, r.Wire.Writes())
	}

	requests, runs := len(r.Wire.Requests()), len(r.Runs("w"))
	testkit.Must(r.Kube.AppsV1().Deployments(r.Namespace).Patch(t.Context(), "web", types.MergePatchType,
		[]byte(`{"status":{"replicas":1}}`), metav1.PatchOptions{}, "status"))(t)
	r.here().patch("a", `{"data":{"theirs":"x"}}`)
	r.Patch("Widget", "w", `{"metadata":{"labels":{"run":"again"}}}`)
	r.succeeds()
	if got := r.Wire.Requests()[requests:]; len(got) > 0 || len(r.Runs("w")) == runs {
		t.Errorf("%d settled runs made the requests %+v", len(r.Runs("w"))-runs, got)
	}

	r.Host.Stop()
	writes, runs := len(r.Wire.Writes()), len(r.Runs("w"))
	r.start(assorted())
	r.succeeds()
	if got := r.Wire.Writes()[writes:]; len(got) > 0 || len(r.Runs("w")) == runs {
		t.Errorf("%d runs after a restart wrote %+v", len(r.Runs("w"))-runs, got)
	}
}

func TestDriftIsRepaired(t *testing.T) {
	r := newRig(t)
	r.install("Gadget")
	r.begin("", assorted())
	const (
		cm, web   = "/api/v1/namespaces/%s/configmaps/a", "/apis/apps/v1/namespaces/%s/deployments/web"
		gadget    = "/apis/test.trimtab.dev/v1/namespaces/%s/gadgets/g"
		container = "/spec/template/spec/containers/0"
	)
	for _, drift := range []struct{ path, op, field, value, want string }{
		{cm, "replace", "/data/key", `"theirs"`, `"key":"ours"`},
		{cm, "remove", "/data", "0", `"key":"ours"`},
		{cm, "remove", "/metadata/labels", "0", `"` + ownerLabel + `":"`},
		{cm, "remove", "/metadata/annotations", "0", `"trimtab.dev/child":"`},
		{cm, "remove", "/metadata/ownerReferences", "0", `"controller":true`},
		{cm, "replace", "/metadata/managedFields", "[{}]", `"manager":"widgets"`},
		{web, "replace", container + "/image", `"other"`, `"image":"nginx:1.27"`},
		{web, "remove", container + "/args/1", "0", `daemon off;`},
		{web, "remove", container + "/ports/0", "0", `{"containerPort":53,"protocol":"TCP"}`},
		{web, "remove", container + "/env/0", "0", `"value":"live"`},
		{web, "replace", container + "/env/1/valueFrom/fieldRef/fieldPath", `"metadata.uid"`, `"fieldPath":"metadata.name"`},
		{"/api/v1/namespaces/%s/services/web", "add", "/spec/selector/more", `"x"`, `"selector":{"app":"web"}`},
		{"/api/v1/namespaces/%s/secrets/s", "replace", "/data/pin", `"eA=="`, `"pin":"MTIzNA=="`},
		{gadget, "replace", "/spec/inner/size", "2", `"size":1`},
		{gadget, "remove", "/spec/inner/size", "0", `"size":1`},
	} {
		client, path := r.Kube.CoreV1().RESTClient(), fmt.Sprintf(drift.path, r.Namespace)
		patch := fmt.Appendf(nil, `[{"op":%q,"path":%q,"value":%s}]`, drift.op, drift.field, drift.value)
		if drifted := testkit.Must(client.Patch(types.JSONPatchType).AbsPath(path).SetHeader("Accept", "application/json").Body(patch).DoRaw(t.Context()))(t); strings.Contains(string(drifted), drift.want) {
			t.Fatalf("%s changed nothing", patch)
		}
		r.Eventually("the repair of "+string(patch), func() bool {
			return strings.Contains(string(testkit.Must(client.Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(t.Context()))(t)), drift.want)
		})
	}

	force := metav1.PatchOptions{FieldManager: "rival", Force: new(true)}
	testkit.Must(r.Kube.CoreV1().ConfigMaps(r.Namespace).Patch(t.Context(), "a", types.ApplyPatchType,
		[]byte(`{"apiVersion":"v1","kind":"ConfigMap","data":{"key":"theirs"}}`), force))(t)
	r.Eventually("the field to be taken back", func() bool { return r.here().get("a").Data["key"] == "ours" })
	r.here().delete("a")
	r.here().await("a")
}

func TestOurFieldsFollowTheListAndOthersStay(t *testing.T) {
	r := newRig(t)
	r.begin("debug", syncing(func(w *widget) objects {
		d, s := deployment("web", "web"), service("web")
		if w.Spec.Value == "debug" {
			d.Spec.Paused, s.Labels = true, map[string]string{"debug": "on"}
		}
		return objects{d, s, nil, (*corev1.Secret)(nil)}
	}))
	deployments, services := r.Kube.AppsV1().Deployments(r.Namespace), r.Kube.CoreV1().Services(r.Namespace)
	testkit.Must(deployments.Patch(t.Context(), "web", types.MergePatchType, []byte(`{"spec":{"replicas":7}}`), metav1.PatchOptions{}))(t)
	was := testkit.Must(services.Get(t.Context(), "web", metav1.GetOptions{}))(t)
	r.change("plain")

	d, s := testkit.Must(deployments.Get(t.Context(), "web", metav1.GetOptions{}))(t), testkit.Must(services.Get(t.Context(), "web", metav1.GetOptions{}))(t)
	if d.Spec.Paused || *d.Spec.Replicas != 7 || was.Labels["debug"] != "on" || s.Labels["debug"] != "" || s.Spec.ClusterIP != was.Spec.ClusterIP {
		t.Errorf("got paused %v, %d replicas, labels %v and the address %s, was %s", d.Spec.Paused, *d.Spec.Replicas, s.Labels, s.Spec.ClusterIP, was.Spec.ClusterIP)
	}
	for _, entry := range slices.Concat(d.ManagedFields, s.ManagedFields) {
		for _, unset := range []string{"targetPort", "strategy", "resources", "status", "creationTimestamp"} {
			if entry.Manager == "widgets" && strings.Contains(entry.FieldsV1.GetRawString(), "f:"+unset) {
				t.Errorf("the unset field %s was applied", unset)
			}
		}
	}
}

func TestSyncReturnsTheLiveObjectsAndTheirHealth(t *testing.T) {
	r := newRig(t)
	var latest atomic.Pointer[children.Live]
	r.begin("", define("widgets", func(ctx context.Context) fn {
		set := children.NewSet(ctx, "main", &appsv1.Deployment{})
		return func(ctx context.Context, w *widget) error {
			d, s := deployment("web", "web"), service("web")
			live, err := set.Sync(ctx, w, d, s)
			if diff := cmp.Diff(objects{deployment("web", "web"), service("web")}, objects{d, s}); diff != "" {
				t.Errorf("Sync changed its arguments:\n%s", diff)
			}
			latest.Store(&live)
			return err
		}
	}))
	if s, ok := children.Get[*corev1.Service](*latest.Load(), "web"); !ok || s.Spec.ClusterIP == "" {
		t.Errorf("got the Service %v, want one with an address", s)
	}
	if h := latest.Load().Health(); h.Status != metav1.ConditionUnknown || !strings.HasPrefix(h.Message, "Deployment "+r.Namespace+"/web: ") {
		t.Errorf("a new Deployment has the health %+v", h)
	}
	began := latest.Load().Health()
	testkit.Must(r.Kube.AppsV1().Deployments(r.Namespace).Patch(t.Context(), "web", types.MergePatchType,
		[]byte(`{"status":{"observedGeneration":1,"replicas":1,"updatedReplicas":1}}`), metav1.PatchOptions{}, "status"))(t)
	r.Eventually("the pod to be counted", func() bool {
		d, _ := children.Get[*appsv1.Deployment](*latest.Load(), "web")
		return d.Status.Replicas == 1
	})
	if live := *latest.Load(); live.Health() != began || live[0].Status().Message != "Available: 0/1" {
		t.Errorf("with a new pod, got the health %+v and the status %+v, want %+v and a count", live.Health(), live[0].Status(), began)
	}
	for status, want := range map[string]metav1.ConditionStatus{
		`{"type":"Progressing","status":"False","reason":"ProgressDeadlineExceeded"}`:                                   metav1.ConditionFalse,
		`{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"},{"type":"Available","status":"True"}`: metav1.ConditionTrue,
	} {
		testkit.Must(r.Kube.AppsV1().Deployments(r.Namespace).Patch(t.Context(), "web", types.MergePatchType,
			[]byte(`{"status":{"observedGeneration":1,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1,"conditions":[`+status+`]}}`),
			metav1.PatchOptions{}, "status"))(t)
		r.Eventually("the health "+string(want), func() bool { return latest.Load().Health().Status == want })
	}
}

func TestImmutableFields(t *testing.T) {
	r := newRig(t)
	r.begin("old", syncing(func(w *widget) objects {
		app, option, _ := strings.Cut(w.Spec.Value, " ")
		d := deployment("web", app)
		if option == "invalid" {
			d.Spec.Template.Spec.Containers[0].Image = ""
		}
		if option != "" {
			return objects{children.Replaceable(d)}
		}
		return objects{d}
	}))
	deployments := r.Kube.AppsV1().Deployments(r.Namespace)
	get := func() *appsv1.Deployment {
		return testkit.Must(deployments.Get(t.Context(), "web", metav1.GetOptions{}))(t)
	}
	uid := get().UID

	r.set("new")
	if report := r.fails("spec.selector", "immutable", "kubectl delete deployment.apps web -n "+r.Namespace); report.Result != instruments.Permanent {
		t.Errorf("got the result %v, want a permanent error", report.Result)
	}
	r.set("new invalid")
	r.fails("its replacement would be refused", "image")
	testkit.Must(deployments.Patch(t.Context(), "web", types.MergePatchType, []byte(protection), metav1.PatchOptions{}))(t)
	r.set("new replace")
	r.fails("immutable")
	r.Settle()
	if d := get(); d.UID != uid || len(d.OwnerReferences) > 0 {
		t.Fatalf("got the UID %s and the owners %v, want %s and none", d.UID, d.OwnerReferences, uid)
	}

	testkit.Must(deployments.Patch(t.Context(), "web", types.MergePatchType, []byte(strings.Replace(protection, `"disabled"`, "null", 1)), metav1.PatchOptions{}))(t)
	r.succeeds()
	if d := get(); d.UID == uid || d.Spec.Selector.MatchLabels["app"] != "new" {
		t.Errorf("it was not replaced: %v", d)
	}
}

func TestSecretDataStaysSecret(t *testing.T) {
	r := newRig(t)
	secrets := syncing(func(w *widget) objects {
		s := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}, StringData: map[string]string{}}
		for pair := range strings.FieldsSeq(w.Spec.Value) {
			key, value, _ := strings.Cut(pair, "=")
			s.StringData[key] = value
		}
		return objects{s}
	})
	r.begin("pin=1234 other=x", secrets)
	get := func() *corev1.Secret {
		return testkit.Must(r.Kube.CoreV1().Secrets(r.Namespace).Get(t.Context(), "s", metav1.GetOptions{}))(t)
	}
	was := get()
	r.Host.Stop()
	r.set("pin=9876 other=x")
	r.start(secrets)
	r.succeeds()
	if is := get(); string(is.Data["pin"]) != "9876" || !cmp.Equal(was.Annotations, is.Annotations) {
		t.Errorf("got %q with the annotations %v, want the new value and %v", is.Data["pin"], is.Annotations, was.Annotations)
	}
	r.change("pin=9876")
	if _, ok := get().Data["other"]; ok {
		t.Error("a key that left stringData is still there")
	}

	policy := fmt.Sprintf(`
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [secrets]}]},
  validations: [{expression: "false", messageExpression: "'weak: ' + string(object.data.pin)"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s,
  validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}}}}`, r.Namespace)
	if err := r.Cluster.Apply(t.Context(), []byte("---"+policy)); err != nil {
		t.Fatal(err)
	}
	r.Eventually("the policy to quote a Secret", func() bool {
		_, err := r.Kube.CoreV1().Secrets(r.Namespace).Update(t.Context(), get(), metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "weak: OTg3Ng==")
	})
	r.set("pin=hunter2")
	said := fmt.Sprint(r.fails("Secret "+r.Namespace+"/s", "422").Err, r.Logs.All())
	if strings.Contains(said, "hunter2") || strings.Contains(said, "aHVudGVyMg") {
		t.Errorf("the data is in %s", said)
	}
}

func TestBadListsChangeNothing(t *testing.T) {
	r := newRig(t)
	controlled := configMap("b")
	controlled.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: "p", UID: "1", Controller: new(true)}}
	bad := map[string]reconciler.Object{
		"has no name":              configMap(""),
		"is listed twice":          configMap("b"),
		"invalid name ":            configMap("../secrets/x"),
		"invalid namespace":        parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: ../x}}`),
		"invalid apiVersion":       parse(`{apiVersion: ../.., kind: ConfigMap, metadata: {name: x}}`),
		"must be a string":         parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: x, labels: {version: 1}}}`),
		"is not base64":            parse(`{apiVersion: v1, kind: Secret, metadata: {name: x}, data: {pin: "12 4"}}`),
		"invalid field path":       children.IgnoreFields(configMap("x"), "data[key"),
		"as its controller":        controlled,
		"does not serve Nonesuch":  parse(`{apiVersion: test.trimtab.dev/v1, kind: Nonesuch, metadata: {name: x}}`),
		"and the limit is 65536":   nil,
		"synced twice":             nil,
		"that is being reconciled": nil,
	}
	controlled.Name = "c"
	r.begin("", define("widgets", func(ctx context.Context) fn {
		set := children.NewSet(ctx, "main", &corev1.ConfigMap{})
		return func(ctx context.Context, w *widget) error {
			list := objects{configMap("b"), bad[w.Spec.Value]}
			switch w.Spec.Value {
			case "":
				list = objects{configMap("a"), configMap("b")}
			case "synced twice":
				_, _ = set.Sync(ctx, w, configMap("a"), configMap("b"))
			case "that is being reconciled":
				w = &widget{}
			case "and the limit is 65536":
				for i := range 1000 {
					cm := configMap("x")
					cm.Namespace = fmt.Sprintf("%060d", i)
					list = append(list, cm)
				}
			}
			_, err := set.Sync(ctx, w, list...)
			return err
		}
	}))
	for message := range bad {
		r.set(message)
		r.fails(message)
		r.here().want("a", "b")
	}
}

// The server reads an apply as YAML, which refuses some characters that JSON allows, and takes others for line breaks.
func TestTextArrivesAsItWas(t *testing.T) {
	r := newRig(t)
	const text = "del \x7f, next line \u0085, C1 \u009b, separator \u2028, \ufeff\uffff <&> 😀\r\n"
	r.begin("", syncing(func(*widget) objects {
		page := configMap("page")
		page.Data = map[string]string{"text": text}
		return objects{page}
	}))
	r.succeeds()
	if got := r.here().get("page").Data["text"]; got != text {
		t.Errorf("got %q, want %q", got, text)
	}
}

func TestManyChildrenAreAppliedConcurrently(t *testing.T) {
	r := newRig(t)
	var names []string
	for i := range 20 {
		names = append(names, fmt.Sprintf("m%02d", i))
	}
	// The first writes wait for each other, so they finish only if eight are in flight at once.
	var started, inFlight, most atomic.Int32
	full := make(chan struct{})
	r.Wire.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.Method == http.MethodPatch && strings.Contains(req.URL.Path, "/configmaps/") {
			if n := inFlight.Add(1); n > 8 {
				most.Store(n)
			}
			defer inFlight.Add(-1)
			if started.Add(1) == 8 {
				close(full)
			}
			select {
			case <-full:
			case <-req.Context().Done():
			}
		}
		return next.RoundTrip(req)
	})
	r.begin(strings.Join(names, " "), syncing(named))
	if r.here().want(names...); most.Load() > 0 {
		t.Errorf("%d writes were in flight at once", most.Load())
	}
}
