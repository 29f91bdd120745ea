package sharedmain_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"
	serviceinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/service"

	"github.com/trimtab-dev/trimtab/pkg/admission"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/metrics"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

func nothing[T reconciler.Object]() reconciler.Func[T] {
	return func(context.Context, T) error { return nil }
}

func ofKind(kind string, options ...controller.Option) controller.Definition {
	return controller.Define(strings.ToLower(kind), func(ctx context.Context) (*controller.Controller, error) {
		return controller.New(ctx, watch.Unstructured(ctx, testkit.Kind(kind)), nothing[*unstructured.Unstructured](), options...)
	})
}

var services = controller.Define("services", func(ctx context.Context) (*controller.Controller, error) {
	return controller.New(ctx, serviceinformer.Get(ctx), nothing[*corev1.Service]())
})

const grant = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAMESPACE}, rules: [%s]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NAMESPACE},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NAMESPACE},
 subjects: [{kind: ServiceAccount, name: default, namespace: NAMESPACE}]}`

func TestAMissingCRDOrPermissionHoldsUpOneControllerAndHeals(t *testing.T) {
	rig := newRig(t)
	const least = `{apiGroups: [test.trimtab.dev, coordination.k8s.io], resources: ["*"], verbs: ["*"]}`
	apply(t, rig, fmt.Sprintf(grant, least))
	kubeconfig := testkit.Must(rig.Cluster.ServiceAccountKubeconfig(t.Context(), rig.Namespace, "default"))(t)
	p := run(t, rig, testkit.Must(clientcmd.RESTConfigFromKubeConfig(kubeconfig))(t), nil,
		widgets("widgets", copyValue), services, ofKind("Late"), ofKind("Never", controller.Optional()))

	rig.Create("Widget", "a", spec{Value: "served"})
	shows(t, rig, "a", "served")
	serves(t, p.Probes, "/healthz", "^200")
	serves(t, p.Probes, "/readyz", "^503", "widgets: ok", "services: .*forbidden.*grant list and watch on services", "late: .*does not serve Late")
	serves(t, p.Metrics, "/metrics", metrics.Ready+`{controller="late"} 0`, metrics.Ready+`{controller="widgets"} 1`, metrics.LeaderShare+`{controller="late"} 0`)
	await(t, p.log.String, `"services".*Waiting for cache sync.*forbidden|Waiting for cache sync.*"services".*forbidden`, "Waiting for cache sync.*does not serve Late")

	apply(t, rig, fmt.Sprintf(grant, least+`, {apiGroups: [""], resources: [services], verbs: [list, watch]}`))
	apply(t, rig, string(testkit.CRD("Late", true)))
	rig.Create("Late", "l", spec{})
	serves(t, p.Probes, "/readyz", "^200", "services: ok", "late: ok", "never: optional.*does not serve Never")
	if text := fetch(t, p.Metrics, "/metrics"); strings.Contains(text, metrics.Ready+`{controller="never"}`) || !strings.Contains(text, metrics.Ready+`{controller="late"} 1`) {
		t.Errorf("want late to be ready, and no word of never:\n%s", text)
	}
	serves(t, p.Metrics, "/metrics", `reconcile_total{controller="late",result="success"} [1-9]`, `reconcile_total{controller="services",result="success"} [1-9]`)
	if n := strings.Count(p.log.String(), "Cannot watch"); n > 5 {
		t.Errorf("%d complaints, want one each for three kinds and two ConfigMaps", n)
	}
}

func TestADisabledControllerIsNeitherBuiltNorWatchedFor(t *testing.T) {
	rig := newRig(t)
	unbuilt := controller.Define("unbuilt", func(context.Context) (*controller.Controller, error) { return nil, errors.New("built") })
	p := run(t, rig, nil, []string{"--controllers=widgets", "--leader-elect=false"}, widgets("widgets", copyValue), services, unbuilt)
	rig.Create("Widget", "a", spec{Value: "served"})
	shows(t, rig, "a", "served")
	serves(t, p.Probes, "/readyz", "^200 widgets: ok\n$")
	if slices.ContainsFunc(rig.Wire.Requests(), func(r testkit.Request) bool {
		return strings.Contains(r.Path, "services") || strings.Contains(r.Path, "leases")
	}) {
		t.Errorf("requests = %v, want none for Services or Leases", rig.Wire.Requests())
	}
}

func TestEveryControllerHasTheSameMetrics(t *testing.T) {
	rig := newRig(t)
	var pushed output
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&pushed, r.Body) }))
	t.Cleanup(collector.Close)
	p := run(t, rig, nil, []string{"--legacy-metrics"}, widgets("w", func(ctx context.Context, w *widget) error {
		switch w.Spec.Value {
		case "error":
			return errors.New("failed")
		case "permanent":
			return reconciler.Permanent(errors.New("failed"))
		case "requeue":
			return reconciler.RequeueAfter(time.Hour)
		case "panic":
			panic("failed")
		}
		return copyValue(ctx, w)
	}))
	patterns := []string{
		metrics.ReconcileDuration + `_count{controller="w"} [1-9]`, metrics.QueueWait + `_count{controller="w"} [1-9]`,
		metrics.QueueDepth + `{controller="w"} 0`, metrics.ActiveWorkers + `{controller="w"} 0`, metrics.ReconcilePanics + `{controller="w"} [1-9]`,
		metrics.CacheWaitExpired + `{controller="w"} 0`, metrics.HotLoops + `{controller="w"} 0`,
		metrics.APIRequests + `{code="200",controller="w",verb="patch"} [1-9]`, metrics.APIRequests + `{code="200",controller="shared",verb="watch"}`,
		`test_reconcile_count{.*reconciler="w",success="true"} [1-9]`, `test_reconcile_latency_count{`, `test_work_queue_depth{`,
	}
	for _, result := range []string{"success", "error", "permanent", "requeue", "panic"} {
		rig.Create("Widget", "object-"+result, spec{Value: result})
		patterns = append(patterns, fmt.Sprintf(`%s{controller="w",result=%q} [1-9]`, metrics.ReconcileTotal, result))
	}
	serves(t, p.Metrics, "/metrics", patterns...)
	if strings.Contains(fetch(t, p.Metrics, "/metrics"), "object-") {
		t.Error("a label holds an object's name")
	}

	apply(t, rig, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: config-observability, namespace: NAMESPACE},
  data: {metrics-protocol: http/protobuf, metrics-endpoint: %q, metrics-export-interval: 100ms}}`, collector.URL))
	await(t, pushed.String, "trimtab.reconcile", "trimtab.queue.depth")
}

func TestLogLevelsChangeForOneControllerAtRunTime(t *testing.T) {
	rig := newRig(t)
	p := run(t, rig, nil, nil, widgets("loud", nothing[*widget]()), widgets("quiet", nothing[*widget]()))
	setLevel := func(level string) {
		apply(t, rig, `{apiVersion: v1, kind: ConfigMap, metadata: {name: config-logging, namespace: NAMESPACE}, data: {loglevel.loud: `+level+`}}`)
	}
	setLevel("debug")
	rig.Create("Widget", "first", spec{})
	count := 0
	await(t, func() string {
		count++
		rig.Patch("Widget", "first", fmt.Sprintf(`{"spec":{"count":%d}}`, count))
		return p.log.String()
	}, `Reconciled.*/first.*"trigger":"changed"`)

	setLevel("chatty")
	await(t, p.log.String, "invalid ConfigMap.*config-logging.*chatty")
	rig.Create("Widget", "second", spec{})
	await(t, p.log.String, "Reconciled.*/second")
	for line := range strings.Lines(p.log.String()) {
		if strings.Contains(line, "Reconciled") && !strings.Contains(line, `loud"`) {
			t.Errorf("another controller logged at debug level: %s", line)
		}
	}
}

func TestTheDebugEndpointTellsWhyAKeyRan(t *testing.T) {
	rig := newRig(t)
	p := run(t, rig, nil, nil, controller.Define("w", func(ctx context.Context) (*controller.Controller, error) {
		own := watch.Namespaces(rig.Namespace)
		configMaps := watch.For(ctx, watch.Typed[*corev1.ConfigMap](ctx, own))
		return controller.New(ctx, watch.Typed[*widget](ctx, own), reconciler.Func[*widget](func(ctx context.Context, w *widget) error {
			if _, err := configMaps.Get(ctx, w.Namespace, "content"); err != nil {
				return err
			}
			return reconciler.RequeueAfter(time.Hour)
		}), controller.Foreign(), controller.Backoff(time.Hour, time.Hour))
	}))
	rig.Create("Widget", "a", spec{})
	path, content := "/debug/keys/w/"+rig.Namespace+"/a", "ConfigMap "+rig.Namespace+"/content"
	serves(t, p.Debug, path, `"lastResult": "error"`, `"lastError": ".*not found"`, `"nextRetry": "2`, `"nextReason": "retry"`, `"dependencies": \[\s*"`+content+`"\s*\]`)
	apply(t, rig, `{apiVersion: v1, kind: ConfigMap, metadata: {name: content, namespace: NAMESPACE}}`)
	serves(t, p.Debug, path, `"lastTrigger": "`+content+` changed"`, `"lastResult": "requeue"`)
	serves(t, p.Debug, "/debug/keys/w", `"key": "`+rig.Namespace+`/a"`)
	serves(t, p.Debug, "/debug/", "^200", "/debug/keys/w\n")
	serves(t, p.Debug, path+"bsent", "^404 w has no key")
}

func TestReplicasShareTheKeysAndNeverRunOneTogether(t *testing.T) {
	rig := newRig(t)
	const keys = 60
	var inFlight sync.Map
	var overlaps atomic.Int32
	replica := func() *running {
		return run(t, rig, nil, []string{"--buckets=12"}, widgets("w", func(ctx context.Context, w *widget) error {
			if _, already := inFlight.LoadOrStore(w.Name, true); already {
				overlaps.Add(1)
			}
			defer inFlight.Delete(w.Name)
			if _, err := rig.Objects("Widget").Get(ctx, w.Name, metav1.GetOptions{}); err != nil {
				return err
			}
			return errors.Join(copyValue(ctx, w), reconciler.RequeueAfter(500*time.Millisecond))
		}))
	}
	shared := func(replicas ...*running) {
		t.Helper()
		await(t, func() string {
			buckets := map[string]int{}
			for _, lease := range testkit.Must(rig.Kube.CoordinationV1().Leases(rig.Namespace).List(t.Context(), metav1.ListOptions{}))(t).Items {
				if holder := lease.Spec.HolderIdentity; strings.HasSuffix(lease.Name, "-of-12") && holder != nil {
					buckets[*holder]++
				}
			}
			var state []string
			for _, n := range buckets {
				state = append(state, fmt.Sprint(n, " buckets"))
			}
			led := 0
			for _, r := range replicas {
				led += strings.Count(fetch(t, r.Debug, "/debug/keys/w"), `"lastResult"`)
			}
			return fmt.Sprint(strings.Join(state, ", "), ", ", led, " keys")
		}, fmt.Sprintf("^(%d buckets, ){%d}%d keys$", 12/len(replicas), len(replicas), keys))
	}
	for i := range keys {
		rig.Create("Widget", fmt.Sprint("w", i), spec{Value: "one"})
	}
	first := replica()
	shared(first)
	second, third := replica(), replica()
	shared(first, second, third)
	serves(t, second.Metrics, "/metrics", metrics.LeaderShare+`{controller="w"} 0\.333`, metrics.Ready+`{controller="w"} 1`)
	if err := first.stop(); err != nil {
		t.Fatal(err)
	}
	for i := range keys {
		rig.Patch("Widget", fmt.Sprint("w", i), `{"spec":{"value":"two"}}`)
	}
	shared(second, third)
	for i := range keys {
		shows(t, rig, fmt.Sprint("w", i), "two")
	}
	if n := overlaps.Load(); n != 0 {
		t.Errorf("two replicas ran a key at once %d times", n)
	}
}

func TestHandlersAreServedBesideControllers(t *testing.T) {
	rig := newRig(t)
	apply(t, rig, `{apiVersion: v1, kind: ConfigMap, metadata: {name: defaults, namespace: NAMESPACE}, data: {value: from the cache}}`)
	defaulter := admission.Define("defaulter", func(ctx context.Context) (*admission.Handler, error) {
		configMaps := watch.For(ctx, watch.Typed[*corev1.ConfigMap](ctx, watch.Namespaces(rig.Namespace)))
		return admission.Mutate(func(ctx context.Context, w *widget) error {
			defaults, err := configMaps.Get(ctx, watch.SystemNamespace(ctx), "defaults")
			if err == nil {
				w.Spec.Value = defaults.Data["value"]
			}
			return err
		}, admission.NamespaceSelector(metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: rig.Namespace}}))
	})
	p := run(t, rig, nil, nil, widgets("w", copyValue), defaulter)
	serves(t, p.Probes, "/readyz", "^200", "defaulter: ok", "webhook server: ok")
	made := 0
	await(t, func() string {
		made++ // The API server learns of a registration a moment after it is stored.
		rig.Create("Widget", fmt.Sprint("w", made), spec{})
		return rig.Get("Widget", fmt.Sprint("w", made)).Spec.Value
	}, "from the cache")
	shows(t, rig, fmt.Sprint("w", made), "from the cache")
}

// The soak test restarts the server itself.
func TestWorkResumesAfterAnOutage(t *testing.T) {
	rig := newRig(t)
	var down atomic.Bool
	network := connrotation.NewDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		if down.Load() {
			return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	})
	config := rig.Options().Config
	config.Dial = network.DialContext
	p := run(t, rig, config, []string{"--lease-duration=3s"}, widgets("w", copyValue))
	rig.Create("Widget", "a", spec{Value: "before"})
	shows(t, rig, "a", "before")
	down.Store(true)
	network.CloseAll()
	serves(t, p.Debug, "/debug/keys/w", `^200 \[\]`)
	serves(t, p.Probes, "/healthz", "^200")
	rig.Patch("Widget", "a", `{"spec":{"value":"after"}}`)
	down.Store(false)
	shows(t, rig, "a", "after")
	serves(t, p.Probes, "/readyz", "^200")
}
