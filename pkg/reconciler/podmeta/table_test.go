package podmeta

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

const (
	appID      = "yunikorn.apache.org/app-id"
	queue      = "yunikorn.apache.org/queue"
	stateAware = "yunikorn.apache.org/disable-state-aware"
)

type keys = map[string]string

var shipped = rt.Options{
	RBAC:                    rt.Objects{rt.Files("../../../config/21?-rbac-*.yaml", "../../../config/230-rbac-podmeta.yaml")},
	ServiceAccount:          "trimtab-system/trimtab-controller",
	AdmissionServiceAccount: "trimtab-system/trimtab-webhook",
	Namespace:               "trimtab-system",
	Explore:                 true,
}

func config(data keys) runtime.Object { return rt.Setting(podmeta.ConfigMapName, data) }

var enforce = config(keys{"mode": "enforce"})

func pod(name string, labels, annotations keys, changes ...func(*corev1.Pod)) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "etl", Name: name, Labels: labels, Annotations: annotations},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "busybox"}}},
	}
	for _, change := range changes {
		change(p)
	}
	return p
}

func ownedBy(apiVersion, kind, name string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, Controller: new(true)}}
	}
}

// carries expects a pod to have these keys and no others.
func carries(name string, labels, annotations keys) rt.Expectation {
	return rt.Check("the metadata of "+name, func(ctx context.Context, cluster *rt.Cluster) error {
		got, err := rt.Get(ctx, cluster, pod(name, nil, nil))
		if err != nil {
			return err
		}
		if diff := cmp.Diff([]keys{labels, annotations}, []keys{got.Labels, got.Annotations}, cmpopts.EquateEmpty()); diff != "" {
			return fmt.Errorf("labels and annotations (-want +got):\n%s", diff)
		}
		return nil
	})
}

func filled(n float64) rt.Expectation { return rt.Metric("trimtab_podmeta_filled_total", n) }

func namespace(labels keys) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "etl", Labels: labels}}
}

// picky is a controller whose selector forbids the label queue.
func picky(kind string) runtime.Object {
	return rt.YAML(`{apiVersion: apps/v1, kind: ` + kind + `, metadata: {namespace: etl, name: web}, spec: {
  selector: {matchLabels: {app: web}, matchExpressions: [{key: queue, operator: DoesNotExist}]},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: busybox}]}}}}`)
}

var (
	legacy = keys{"applicationId": "nightly", "queue": "root.etl"}
	modern = keys{appID: "nightly", queue: "root.etl"}
	turns  = timeForRetry()
)

// timeForRetry lets a write that a fault has failed have its next turn. A real cluster has no faults, and would skip a
// row that moves the clock.
func timeForRetry() rt.Action {
	if os.Getenv("TRIMTAB_TEST_CLUSTER") == "real" {
		return rt.Do("go on", func(context.Context, *rt.Cluster) error { return nil })
	}
	return rt.Advance(2 * firstRetry)
}

func TestBackfill(t *testing.T) {
	long := strings.Repeat("x", 2*maxCachedValue)
	crowded := keys{"notes": strings.Repeat("x", 256<<10-50)}
	table := rt.Table{{
		Name:   "changes nothing as shipped, and copies labels once enforced",
		Given:  rt.Objects{rt.Files("../../../config/400-config-podmeta.yaml"), pod("a", legacy, nil)},
		Steps:  rt.Steps{carries("a", legacy, nil), rt.Apply(enforce), turns},
		Expect: rt.Expectations{carries("a", legacy, modern), filled(1), rt.Metric("trimtab_podmeta_legacy_labels_total", 2)},
	}, {
		Name: "writes no default, no generated ID, no label, and nothing on a finished or mirror pod",
		Given: rt.Objects{
			enforce, pod("bare", nil, nil), pod("modern", nil, modern),
			pod("done", legacy, nil, func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }),
			pod("mirror", legacy, keys{corev1.MirrorPodAnnotationKey: "x"}, func(p *corev1.Pod) { p.Spec.NodeName = "node" }),
		},
		Steps: rt.Steps{turns},
		Expect: rt.Expectations{
			carries("bare", nil, nil), carries("modern", nil, modern), carries("done", legacy, nil),
			carries("mirror", legacy, keys{corev1.MirrorPodAnnotationKey: "x"}),
		},
	}, {
		Name:  "reports a conflict once, although the winning source changes",
		Given: rt.Objects{enforce, pod("a", keys{queue: "root.a", "queue": "root.b"}, nil)},
		Steps: rt.Steps{rt.Change(pod("a", nil, nil), func(p *corev1.Pod) { p.Labels["team"] = "ml" }), turns},
		Want:  rt.Objects{pod("a", keys{"queue": "root.b"}, keys{queue: "root.a"})},
		Expect: rt.Expectations{
			rt.Event("MetadataConflict").Times(1), rt.Event(`Warning MetadataConflict queue is "root.a"; ignoring label queue="root.b"`),
			rt.Metric("trimtab_podmeta_conflicts_total", 1, "rule=queue"),
		},
	}, {
		Name:  "never overwrites a value that its cache has yet to show",
		Given: rt.Objects{pod("a", legacy, nil)},
		Steps: rt.Steps{rt.Apply(pod("a", legacy, keys{queue: "root.mine"}), enforce), turns},
		Want:  rt.Objects{pod("a", legacy, keys{appID: "nightly", queue: "root.mine"})},
	}, {
		Name:  "follows its Namespace's labels",
		Given: rt.Objects{config(keys{"mode": "enforce", "includeNamespaceSelector": "team=ml"}), namespace(nil), pod("a", legacy, nil)},
		Steps: rt.Steps{carries("a", legacy, nil), rt.Apply(namespace(keys{"team": "ml"})), turns, carries("a", legacy, modern)},
	}, {
		Name:  "reads an annotation that is too long to cache",
		Given: rt.Objects{enforce, pod("a", nil, keys{"from": long})},
		Steps: rt.Steps{
			rt.Apply(config(keys{"mode": "enforce", "rules": "[{name: copy, sources: [{annotation: from}], fill: [{annotation: to}]}]"})),
			turns, carries("a", nil, keys{"from": long, "to": long}),
		},
	}, {
		Name:  "counts uncached annotations towards the size limit",
		Given: rt.Objects{enforce, pod("a", legacy, crowded)},
		Steps: rt.Steps{turns},
		Expect: rt.Expectations{
			carries("a", legacy, keys{"notes": crowded["notes"], appID: "nightly"}),
			rt.Metric("trimtab_podmeta_withheld_total", 1, "reason=AnnotationsFull"),
		},
	}, {
		Name:  "does nothing with an invalid policy at start-up",
		Given: rt.Objects{config(keys{"mode": "enforce", "excludeNamespace": "etl"}), pod("a", legacy, keys{queue: "root.b"})},
		Expect: rt.Expectations{
			rt.Logged("excludeNamespace"), rt.Event("MetadataConflict").Times(0), carries("a", legacy, keys{queue: "root.b"}),
			rt.Metric("trimtab_podmeta_policy_info", 1, "version=none"),
		},
	}}
	for _, kind := range []string{"ReplicaSet", "StatefulSet", "DaemonSet"} {
		table = append(table, rt.Row{
			Name: "keeps a pod in the selector of its " + kind,
			Given: rt.Objects{
				config(keys{"mode": "enforce", "backfillLabels": "true"}), picky(kind),
				pod("a", keys{"app": "web"}, modern, ownedBy("apps/v1", kind, "web")),
			},
			Steps:  rt.Steps{turns},
			Expect: rt.Expectations{carries("a", keys{"app": "web", "applicationId": "nightly"}, modern)},
		})
	}
	table.With(shipped).Run(t, Controller)
}

func TestBackfillRate(t *testing.T) {
	rt.Table{{
		Name: "writes one pod each interval, and takes up a new rate",
		Given: rt.Objects{
			config(keys{"mode": "enforce", "backfillRate": "0.25"}),
			pod("a", legacy, nil), pod("b", legacy, nil), pod("c", legacy, nil), pod("d", legacy, nil),
		},
		Steps: rt.Steps{filled(1), rt.Advance(4 * time.Second), filled(2), rt.Apply(enforce), rt.Advance(2 * firstRetry), filled(4)},
		Want:  rt.Objects{pod("a", legacy, modern), pod("b", legacy, modern), pod("c", legacy, modern), pod("d", legacy, modern)},
	}}.With(shipped).Run(t, Controller)
}

func TestWebhook(t *testing.T) {
	const generated = "yunikorn-etl-autogen"
	rt.Table{{
		Name:  "fills in a bare pod",
		Given: rt.Objects{enforce},
		Steps: rt.Steps{
			rt.Apply(pod("a", nil, nil)),
			carries("a", keys{"applicationId": generated, "queue": "root.default"}, keys{appID: generated, queue: "root.default", stateAware: "true"}),
		},
	}, {
		Name: "only warns without a policy",
		Steps: rt.Steps{
			rt.Apply(pod("a", legacy, keys{queue: "root.b"})),
			rt.Warned(`ignoring label queue="root.etl"`), carries("a", legacy, keys{queue: "root.b"}),
			rt.Metric("trimtab_podmeta_conflicts_total", 1, "rule=queue"),
		},
	}, {
		Name:  "sets the scheduler if asked to",
		Given: rt.Objects{config(keys{"mode": "enforce", "setSchedulerName": "yunikorn"})},
		Steps: rt.Steps{rt.Apply(pod("a", legacy, nil))},
		Want:  rt.Objects{pod("a", legacy, modern, func(p *corev1.Pod) { p.Spec.SchedulerName = "yunikorn" })},
	}, {
		Name:    "withholds labels, and says so, when the selector cannot be read",
		Given:   rt.Objects{enforce, picky("ReplicaSet")},
		Failing: []rt.Request{{Verb: "get", Kind: "ReplicaSet", Times: rt.Forever}},
		Steps: rt.Steps{
			rt.Apply(pod("a", keys{"app": "web"}, modern, ownedBy("apps/v1", "ReplicaSet", "web"))),
			rt.Warned("reading the selector of ReplicaSet web"), carries("a", keys{"app": "web"}, modern),
		},
	}, {
		Name:  "rejects an invalid policy",
		Given: rt.Objects{enforce},
		Steps: rt.Steps{
			rt.Apply(config(keys{"mode": "enforced"})).Denied(`policy key "mode"`),
			rt.Apply(&corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: shipped.Namespace, Name: podmeta.ConfigMapName}, BinaryData: map[string][]byte{"rules": {0xff}},
			}).Denied("binaryData"),
			rt.Apply(rt.Setting("another", keys{"mode": "enforced"})),
		},
		Want: rt.Objects{enforce},
	}}.With(shipped).Run(t, Webhook, PolicyWebhook)
}
