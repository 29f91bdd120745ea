package podmeta_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func (p *process) awaitLog(text string) {
	p.Helper()
	clustertest.Eventually(p.T, "the log to say "+text, func() error {
		if len(p.log.with(text)) == 0 {
			return errors.New("it does not")
		}
		return nil
	})
}

func TestAnInvalidPolicyIsRejected(t *testing.T) {
	r := install(t)
	webhook := r.webhook()
	if err := r.tryPolicy(keys{"mode": "enforce", "excludeNamespace": "prod"}); err == nil || !strings.Contains(err.Error(), `"excludeNamespace": unknown`) {
		t.Errorf("got %v, want a refusal that names the key", err)
	}

	calls := webhook.metric("trimtab_admission", `"podmeta-policy"`)
	for namespace, name := range (keys{system: "other", r.namespace: "config-podmeta"}) {
		must(r.client.CoreV1().ConfigMaps(namespace).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: keys{"a": "b"}},
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))(t)
	}
	r.same("calls after other ConfigMaps were written", calls, webhook.metric("trimtab_admission", `"podmeta-policy"`))
}

func TestAnInvalidPolicyThatGotInIsIgnored(t *testing.T) {
	r := install(t)
	r.setPolicy(keys{"mode": "enforce"})
	good := r.podmeta(0, "", "version")
	controller := r.controller()
	r.webhook().stop()
	r.setPolicy(keys{"mode": "report", "excludeNamespace": r.namespace})
	r.podmeta(2, "is invalid", "wait")

	// A replica that has a good policy keeps it.
	controller.awaitLog("excludeNamespace")
	r.create(newPod("kept", keys{"queue": "root.a"}, nil))
	r.annotated("kept", queue)
	r.wait(good, "--require=controller")
	controller.stop()

	// One that starts now does not fall back on the defaults, which would report on this namespace.
	r.startWebhook().awaitLog("excludeNamespace")
	r.has(r.create(newPod("torn", keys{"queue": "root.a"}, keys{queue: "root.b"})), keys{"queue": "root.a"}, keys{queue: "root.b"})
	r.same("warnings of the conflict", []string(nil), r.warnings.with("ignoring"))
	r.podmeta(1, "has yet to report", "wait", good, "--require=webhook", "--timeout=0")

	must(r.client.CoreV1().ConfigMaps(system).Patch(t.Context(), "config-podmeta", types.MergePatchType,
		[]byte(`{"metadata":{"labels":{"owner":"ops"}}}`), metav1.PatchOptions{}))(t)
	r.setPolicy(keys{"mode": "enforce"})
	r.wait("--require=webhook")
	r.awaitAdmitted("the default queue once the policy is fixed", func(pod *corev1.Pod) bool { return pod.Annotations[queue] == "root.default" })
}

func TestPolicyChangeUnderLoad(t *testing.T) {
	r := install(t)
	// Two keys of the ConfigMap carry the number, so half a policy would show.
	numbered := func(n int64) keys {
		return keys{"mode": "enforce", "defaultQueue": fmt.Sprint(n), "rules": fmt.Sprintf(
			`[{name: number, sources: [{annotation: number}], default: "%d", fill: [{annotation: number}]}]`, n)}
	}
	r.setPolicy(numbered(1))
	r.controller()
	r.controller()
	r.webhook()
	r.podmeta(0, "(3)", "wait")

	var awaited, admitted, missed atomic.Int64
	var stop atomic.Bool
	var load sync.WaitGroup
	defer load.Wait()
	defer stop.Store(true)
	for worker := range 4 {
		load.Go(func() {
			for i := 0; !stop.Load(); i++ {
				var options metav1.CreateOptions
				if i%8 != 0 || i > 400 { // The same path, without filling the cluster.
					options.DryRun = []string{metav1.DryRunAll}
				}
				least := awaited.Load()
				pod, err := r.client.CoreV1().Pods(r.namespace).Create(t.Context(), newPod(fmt.Sprintf("p-%d-%d", worker, i), nil, nil), options)
				if err != nil {
					t.Error(err)
					return
				}
				switch number := pod.Annotations["number"]; {
				case len(pod.Annotations) == 0: // The webhook timed out on a starved machine, and failed open.
					missed.Add(1)
				case number != pod.Annotations[queue]:
					t.Errorf("%s saw half a policy: %v", pod.Name, pod.Annotations)
				case number < fmt.Sprint(least):
					t.Errorf("%s saw policy %s after the wait for %d had ended", pod.Name, number, least)
				default:
					admitted.Add(1)
				}
			}
		})
	}
	for n := int64(2); n <= 6 && !t.Failed(); n++ {
		r.setPolicy(numbered(n))
		r.wait()
		awaited.Store(n)
		enough := admitted.Load() + 20
		clustertest.Eventually(t, "more pods", func() error {
			if admitted.Load() < enough && !t.Failed() {
				return fmt.Errorf("%d were admitted and %d missed", admitted.Load(), missed.Load())
			}
			return nil
		})
	}
	t.Logf("%d pods were admitted, and %d missed the webhook", admitted.Load(), missed.Load())
}
