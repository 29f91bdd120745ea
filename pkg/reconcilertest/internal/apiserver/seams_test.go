package apiserver_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
)

type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

func TestHooksMutateThenValidateAndMayCallTheServer(t *testing.T) {
	s, ctx := apiserver.New(apiserver.Options{}), t.Context()
	var warned warnings
	config := s.Config(apiserver.Client{})
	config.WarningHandler = &warned
	maps := must(kubernetes.NewForConfig(config)).CoreV1().ConfigMaps("default")
	var seen []string
	s.AddHook(apiserver.Hook{Name: "check", Admit: func(ctx context.Context, r *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
		stored := len(must(maps.List(ctx, metav1.ListOptions{})).Items)
		seen = append(seen, fmt.Sprintf("%s %s %v stored=%d dry=%t", r.Operation, r.Name, field(decode(r.Object.Raw), "data"), stored, *r.DryRun))
		return &admissionv1.AdmissionResponse{Allowed: r.Operation != admissionv1.Delete, Result: &metav1.Status{Message: "it is needed", Code: 403}}
	}})
	s.AddHook(apiserver.Hook{Name: "fill", Mutating: true, Admit: func(_ context.Context, r *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
		if r.Operation != admissionv1.Create {
			return &admissionv1.AdmissionResponse{Allowed: true}
		}
		return &admissionv1.AdmissionResponse{Allowed: true, Warnings: []string{"filled in"}, Patch: []byte(`[{"op":"add","path":"/data","value":{"k":"v"}}]`)}
	}})

	same(t, "data", map[string]string{"k": "v"}, must(maps.Create(ctx, configMap("a"), metav1.CreateOptions{})).Data)
	must(maps.Patch(ctx, "a", types.MergePatchType, []byte(`{"data":{"k":"w"}}`), metav1.PatchOptions{DryRun: []string{"All"}}))
	err := maps.Delete(ctx, "a", metav1.DeleteOptions{})
	same(t, "denial", `admission webhook "check" denied the request: it is needed`, fmt.Sprint(err))
	same(t, "forbidden", true, apierrors.IsForbidden(err))
	same(t, "requests", []string{"CREATE a map[k:v] stored=0 dry=false", "UPDATE a map[k:w] stored=1 dry=true", "DELETE a <nil> stored=1 dry=false"}, seen)
	same(t, "warnings", warnings{"filled in"}, warned)
	same(t, "changes", 1, len(s.Changes(0)))
}

func TestConcurrentPatchesAreAllKept(t *testing.T) {
	s := apiserver.New(apiserver.Options{})
	maps := clientOf(s, apiserver.Client{}).CoreV1().ConfigMaps("default")
	must(maps.Create(t.Context(), configMap("a"), metav1.CreateOptions{}))
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			must(maps.Patch(t.Context(), "a", types.MergePatchType, fmt.Appendf(nil, `{"data":{"k%d":""}}`, i), metav1.PatchOptions{}))
		})
	}
	wg.Wait()
	same(t, "keys", 20, len(must(maps.Get(t.Context(), "a", metav1.GetOptions{})).Data))
}

func TestSeedKeepsWhatIsGivenAndCollectsOnlyOnSettle(t *testing.T) {
	s := apiserver.New(apiserver.Options{})
	must(s.Seed(parse(widgetCRD)))
	const child = `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: shop, ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: w, uid: %[1]s}]}}`
	must(s.Seed(parse(fmt.Sprintf(child, "given"))))
	must(s.Seed(parse(fmt.Sprintf(child, "stale"))))
	w := must(s.Seed(parse(`{apiVersion: example.com/v1, kind: Widget, spec: {}, status: {phase: Up}, metadata: {name: w, namespace: shop,
uid: given, generation: 7, creationTimestamp: "1999-01-01T00:00:00Z", deletionTimestamp: "1999-02-01T00:00:00Z", finalizers: [example.com/hold]}}`)))
	same(t, "the widget", parse(`{apiVersion: example.com/v1, kind: Widget, spec: {replicas: 1}, status: {phase: Up}, metadata: {name: w, namespace: shop,
uid: given, generation: 7, creationTimestamp: "1999-01-01T00:00:00Z", deletionTimestamp: "1999-02-01T00:00:00Z", finalizers: [example.com/hold],
deletionGracePeriodSeconds: 0, resourceVersion: "9"}}`), w)
	s.Settle()
	var names []string
	for _, obj := range s.Snapshot() {
		names = append(names, obj.GetName())
	}
	same(t, "objects", []string{"given", "default", "kube-node-lease", "kube-public", "kube-system", "shop", "widgets.example.com", "w"}, names)

	for text, want := range map[string]string{
		`{apiVersion: v1, kind: Gadget, metadata: {name: a}}`:                                                   "needs its CRD",
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}`:                                                "metadata.namespace: Required",
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}, date: {}}`:                     `unknown field "date"`,
		`{apiVersion: example.com/v1, kind: Widget, metadata: {name: a, namespace: shop}, spec: {replicas: 4}}`: "four is unlucky",
	} {
		if _, err := s.Seed(parse(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("seeding %s: got %v, want %q", text, err, want)
		}
	}
}

func TestClustersDifferInTheUIDOfKubeSystem(t *testing.T) {
	identity := func(seed uint64) types.UID {
		namespaces := clientOf(apiserver.New(apiserver.Options{Seed: seed}), apiserver.Client{}).CoreV1().Namespaces()
		return must(namespaces.Get(t.Context(), metav1.NamespaceSystem, metav1.GetOptions{})).UID
	}
	same(t, "under another seed", false, identity(1) == identity(2))
}

func TestNamesAndUIDsDependOnTheSeedNotOnOtherRequests(t *testing.T) {
	create := func(seed uint64, prefixes ...string) map[string]types.UID {
		maps := clientOf(apiserver.New(apiserver.Options{Seed: seed}), apiserver.Client{}).CoreV1().ConfigMaps("default")
		uids := map[string]types.UID{}
		for _, prefix := range prefixes {
			made := must(maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: prefix}}, metav1.CreateOptions{}))
			uids[made.Name] = made.UID
		}
		return uids
	}
	first := create(1, "a-", "b-", "a-")
	same(t, "distinct names", 3, len(first))
	same(t, "in another order", first, create(1, "b-", "a-", "a-"))
	for name := range create(2, "a-", "b-", "a-") {
		same(t, name+" under another seed", "", first[name])
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestParseRequestReadsProtobufBodiesAndLeavesThem(t *testing.T) {
	s, ctx := apiserver.New(apiserver.Options{}), t.Context()
	var got []string
	config := s.Config(apiserver.Client{})
	config.ContentType = "application/vnd.kubernetes.protobuf"
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(req *http.Request) (*http.Response, error) {
			r := must(apiserver.ParseRequest(req))
			got = append(got, fmt.Sprintf("%s %s/%s %s/%s write=%t", r.Verb, r.Resource.Resource, r.Subresource, r.Namespace, r.Name, r.IsWrite()))
			return next.RoundTrip(req)
		})
	})
	client := must(kubernetes.NewForConfig(config))
	must(client.CoreV1().ConfigMaps("default").Create(ctx, configMap("a"), metav1.CreateOptions{}))
	must(0, client.CoreV1().ConfigMaps("default").Delete(ctx, "a", metav1.DeleteOptions{DryRun: []string{"All"}}))
	must(client.CoreV1().Namespaces().UpdateStatus(ctx, must(client.CoreV1().Namespaces().Get(ctx, "default", metav1.GetOptions{})), metav1.UpdateOptions{}))
	same(t, "version", "1", must(client.Discovery().ServerVersion()).Major)
	same(t, "requests", []string{
		"create configmaps/ default/a write=true", "delete configmaps/ default/a write=false",
		"get namespaces/ /default write=false", "update namespaces/status /default write=true", "get / / write=false",
	}, got)
	same(t, "changes", 1, len(s.Changes(0)))
}

func TestEventsAreReleasedInAFixedOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ctx := apiserver.New(apiserver.Options{}), t.Context()
		open := func(name string, opts metav1.ListOptions) watch.Interface {
			return must(clientOf(s, apiserver.Client{Name: name}).CoreV1().ConfigMaps("").Watch(ctx, opts))
		}
		b, a, slow := open("b", metav1.ListOptions{}), open("a", metav1.ListOptions{}), open("slow", metav1.ListOptions{})
		s.HoldEvents(true)
		maps := clientOf(s, apiserver.Client{}).CoreV1().ConfigMaps("default")
		must(maps.Create(ctx, configMap("y"), metav1.CreateOptions{}))
		must(maps.Create(ctx, configMap("x"), metav1.CreateOptions{}))
		var order []string
		for range 4 {
			d, _ := s.ReleaseNext(func(w apiserver.Watch) bool { return w.Client != "slow" })
			received := <-map[string]watch.Interface{"a": a, "b": b}[d.Watch.Client].ResultChan()
			order = append(order, d.Watch.Client+":"+received.Object.(*corev1.ConfigMap).Name)
		}
		same(t, "order", []string{"a:y", "b:y", "a:x", "b:x"}, order)
		same(t, "still held", 2, s.Held(nil))

		ended := func(w watch.Interface) bool {
			_, more := <-w.ResultChan()
			return !more
		}
		s.CloseWatches("slow")
		same(t, "the crashed client's watch ended", true, ended(slow))
		start := time.Now()
		same(t, "timed out", true, ended(open("c", metav1.ListOptions{LabelSelector: "none", TimeoutSeconds: ptr.To[int64](60)})))
		same(t, "after", time.Minute, time.Since(start))
		s.Close()
		same(t, "Close ended the others", true, ended(a) && ended(b))
		_, err := maps.Get(ctx, "x", metav1.GetOptions{})
		same(t, "a request after Close", true, errors.Is(err, apiserver.ErrClosed))
	})
}

func TestRefusals(t *testing.T) {
	s := apiserver.New(apiserver.Options{})
	converted := parse(strings.Replace(widgetCRD, "  versions:\n", `  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: s, namespace: ns}}}}
  versions:
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
`, 1))
	must(s.Seed(converted))
	memory := &side{t: t, host: s.Config(apiserver.Client{}).Host, client: &http.Client{Transport: s.Transport(apiserver.Client{})}}
	const maps = "/api/v1/namespaces/default/configmaps"
	for _, row := range []struct {
		code int
		op
	}{
		{200, get("/apis/example.com/v1/widgets")},
		{501, get("/apis/example.com/v2/widgets")},
		{501, get("/openapi/v3")},
		{200, get("/apis/apiregistration.k8s.io/v1/apiservices")},
		{501, op{method: "POST", path: "/apis/apiregistration.k8s.io/v1/apiservices"}},
		{501, op{method: "POST", path: "/api/v1/namespaces/default/pods/p/eviction"}},
		{504, get(maps + "?resourceVersion=999")},
		{405, op{method: "POST", path: "/api/v1/configmaps", body: "{}"}},
		{400, op{method: "POST", path: maps, body: "{"}},
		{400, op{method: "POST", path: maps, body: `{"kind":"Secret"}`}},
		{400, op{method: "POST", path: maps, body: "k8s\x00\xff", contentType: "application/vnd.kubernetes.protobuf"}},
		{400, op{method: "POST", path: "/apis/example.com/v1/namespaces/default/widgets", body: "null"}},
		{415, op{method: "POST", path: maps, body: "{}", contentType: "text/plain"}},
		{413, op{method: "POST", path: maps, body: strings.Repeat(" ", 4<<20)}},
		{422, op{method: "POST", path: maps + "?dryRun=yes", body: "{}"}},
		{422, op{method: "PATCH", path: maps + "/a", body: "{}", contentType: string(types.ApplyPatchType)}},
	} {
		same(t, row.method+" "+row.path, row.code, memory.do(row.op).Code)
	}
}

// The servers differ in their resourceVersions, which a remembered write must neither carry over nor ignore.
func TestRememberedWritesKeepTheirOwnVersions(t *testing.T) {
	t.Parallel()
	first := ""
	for offset := range 3 {
		synctest.Test(t, func(t *testing.T) {
			maps := clientOf(apiserver.New(apiserver.Options{Offset: offset}), apiserver.Client{}).CoreV1().ConfigMaps("default")
			made := must(maps.Create(t.Context(), configMap("remembered"), metav1.CreateOptions{}))
			if first == "" {
				first = made.ResourceVersion
			}
			same(t, "the version after no change", made.ResourceVersion, must(maps.Update(t.Context(), made, metav1.UpdateOptions{})).ResourceVersion)
			patch := `{"metadata":{"resourceVersion":"` + first + `"},"data":{"k":"v"}}`
			_, err := maps.Patch(t.Context(), made.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: []string{"All"}})
			same(t, "a conflict with the first server's version", offset > 0, apierrors.IsConflict(err))
			made.Data = map[string]string{"resourceVersion": made.ResourceVersion}
			same(t, "a copied version", made.Data, must(maps.Update(t.Context(), made, metav1.UpdateOptions{})).Data)
		})
	}
}
