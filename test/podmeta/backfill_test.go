package podmeta_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func (r *rig) conflictEvents(least int) (messages []string) {
	r.Helper()
	clustertest.Eventually(r.T, "Events", func() error {
		messages = nil
		for _, e := range must(r.client.CoreV1().Events(r.namespace).List(r.Context(), metav1.ListOptions{FieldSelector: "reason=MetadataConflict"}))(r.T).Items {
			messages = append(messages, e.InvolvedObject.Name+": "+e.Message)
		}
		if len(messages) < least {
			return fmt.Errorf("there are only %q", messages)
		}
		return nil
	})
	return messages
}

func TestInstallingChangesNoPod(t *testing.T) {
	r := install(t)
	r.create(newPod("before", keys{"applicationId": "a", "queue": "root.a"}, keys{queue: "root.b"}))
	controller := r.controller()
	r.webhook()
	r.wait()
	r.create(newPod("after", keys{"applicationId": "a", "queue": "root.a"}, keys{queue: "root.b"}))
	r.same("warnings of the conflict", 1, len(r.warnings.with(`ignoring label queue="root.a"`)))

	// An Event is sent when a run ends, so both pods have been reconciled.
	r.conflictEvents(2)
	for _, name := range []string{"before", "after"} {
		r.has(r.get(name), keys{"applicationId": "a", "queue": "root.a"}, keys{queue: "root.b"})
	}
	r.same("pods filled in", 0.0, controller.metric("trimtab_podmeta_filled_total"))
}

func TestBackfillAfterTheWebhookWasDown(t *testing.T) {
	r := install(t)
	r.setPolicy(keys{"mode": "enforce"})
	r.webhook().stop()

	r.has(r.create(newPod("legacy", keys{"applicationId": "etl", "queue": "root.etl"}, nil)), keys{"applicationId": "etl", "queue": "root.etl"}, nil)
	r.create(newPod("bare", nil, nil))
	r.create(newPod("modern", nil, keys{appID: "shop"}))
	r.deploy("picky", keys{}, keys{appID: "shop", queue: "root.shop"}, "queue")

	controller := r.controller()
	r.has(r.annotated("legacy", appID), keys{"applicationId": "etl", "queue": "root.etl"}, keys{appID: "etl", queue: "root.etl"})
	r.has(r.get("modern"), nil, keys{appID: "shop"})

	r.setPolicy(keys{"mode": "enforce", "backfillLabels": "true"})
	controller.await(4, "trimtab_podmeta_filled_total")
	r.has(r.get("modern"), keys{"applicationId": "shop"}, keys{appID: "shop"})
	r.has(r.get("bare"), nil, nil)
	for _, pod := range r.podsOf("picky") {
		r.has(&pod, keys{"app": "picky", "applicationId": "shop"}, keys{appID: "shop", queue: "root.shop"})
	}
}

func TestAConflictIsReportedOnce(t *testing.T) {
	r := install(t)
	r.setPolicy(keys{"mode": "enforce"})
	controller := r.controller()
	// The backfill adds the annotation, which then wins in the label's place.
	r.create(newPod("torn", keys{queue: "root.a", "queue": "root.b"}, nil))
	r.annotated("torn", queue)
	pods := r.client.CoreV1().Pods(r.namespace)
	must(pods.Patch(t.Context(), "torn", types.MergePatchType, []byte(`{"metadata":{"labels":{"applicationId":"etl"}}}`), metav1.PatchOptions{}))(t)
	r.annotated("torn", appID)
	r.same("conflicts", 1.0, controller.metric("trimtab_podmeta_conflicts_total", `rule="queue"`))
	r.same("legacy labels", 1.0, controller.metric("trimtab_podmeta_legacy_labels_total"))
	r.same("series that name the pod or its namespace", 0.0, controller.metric("trimtab_", "torn")+controller.metric("trimtab_", r.namespace))

	controller.stop()
	r.controller().await(1, "trimtab_podmeta_conflicts_total")
	r.same("Events", []string{`torn: queue is "root.a"; ignoring label queue="root.b"`}, r.conflictEvents(1))
}

func TestANewPolicyReadsKeysThatTheOldOneDidNot(t *testing.T) {
	r := install(t)
	r.setPolicy(keys{"mode": "enforce"})
	long := strings.Repeat("root.deep.", 100)
	r.create(newPod("old", keys{"applicationId": "etl", "team": "ml"}, keys{"example.com/path": long}))
	done := r.create(newPod("done", keys{"team": "ml"}, nil))
	must(r.client.CoreV1().Pods(r.namespace).Patch(t.Context(), done.Name, types.MergePatchType,
		fmt.Appendf(nil, `{"status":{"phase":%q}}`, corev1.PodSucceeded), metav1.PatchOptions{}, "status"))(t)
	r.controller()
	r.annotated("old", appID)

	r.setPolicy(keys{"mode": "enforce", "rules": `
- {name: team, sources: [{label: team}], fill: [{annotation: example.com/team}]}
- {name: path, sources: [{annotation: example.com/path}], fill: [{annotation: example.com/copy}]}`})
	r.has(r.annotated("old", "example.com/team"), keys{"applicationId": "etl", "team": "ml"},
		keys{appID: "etl", "example.com/team": "ml", "example.com/path": long, "example.com/copy": long})
	r.has(r.get("done"), keys{"team": "ml"}, nil)
}
