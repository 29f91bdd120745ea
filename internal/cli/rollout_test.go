package cli

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func TestRollout(t *testing.T) {
	t.Parallel()
	c := newTenancy(t)
	const v1, v2 = "{name: shop-v1, revision: shop-v1}", "{name: shop-v2, revision: shop-v2}"
	desire := func(snapshot, latest string) {
		c.app("trimtab.dev", "shop", "status: {observedGeneration: 1, latestRevision: "+latest+", desired: "+snapshot+
			", clusters: [{name: east, status: Ready}, {name: west, status: Unknown, message: unreachable}]}")
	}
	var d *unstructured.Unstructured
	report := func(status, message string) {
		d = c.apply(`{apiVersion: trimtab.dev/v1alpha1, kind: ApplicationDeployment, metadata: {name: shop}, spec: {application: shop},
status: {observedGeneration: 1, conditions: [{type: Ready, status: Unknown, message: ` + message + `}], ` + status + `}}`)
	}
	start := func(args ...string) *running {
		r := &running{c: c, code: make(chan int, 1)}
		args = append([]string{"rollout"}, append(args, "--kubeconfig", c.kubeconfig, "-n", c.namespace)...)
		go func() { r.code <- Run(t.Context(), args, Streams{Out: &r.stdout, Err: &r.stderr}) }()
		return r
	}
	run := func(args ...string) outcome { return start(args...).finish() }
	annotated := func(key, want string) {
		t.Helper()
		live, err := c.resource(d).Get(t.Context(), "shop", metav1.GetOptions{})
		c.must(err)
		if got := live.GetAnnotations()[key]; got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}

	c.mentions(run("status", "shop"), 2, `"shop" not found`)
	c.mentions(run("abort"), 2, "give the name")
	c.mentions(run("abort", "shop", "-A"), 2, "unknown shorthand flag")
	c.mentions(run("status", "shop", "--timeout", "1m"), 2, "--timeout needs --wait")
	desire(v1, "shop-v1")
	report("phase: Complete, stable: "+v1, "done")
	c.mentions(run("status", "shop"), 0, "Complete")
	c.mentions(run("abort", "shop"), 1, "no rollout is in progress")
	c.mentions(run("retry", "shop"), 1, "nothing has been rolled back")
	c.mentions(run("resume", "shop"), 1, "holds no healthy traffic step")

	// The end of the last rollout must not pass for that of the next.
	c.app("trimtab.dev", "shop", "status: {observedGeneration: 1, latestRevision: shop-v1, desired: "+v1+
		`, conditions: [{type: ComponentsApplied, status: "False", reason: DefinitionNotFound, message: no such type}]}`)
	c.mentions(run("status", "shop", "--wait"), 1, "DefinitionNotFound: no such type")
	desire(v2, "shop-v2")
	c.mentions(run("status", "shop", "--wait", "--timeout", "1ms"), 1, "stopped waiting", "not been taken up")
	waiting := start("status", "shop", "--wait")
	waiting.await("not been taken up")

	const underWay = "stable: " + v1 + ", candidate: " + v2 + ", attempt: u/2, "
	report(underWay+"phase: Waiting, updated: 0/2, step: u/3, weight: 20, clusters: [{name: east, wave: 1, stage: Canary, weight: 20}]", "held")
	if diff := cmp.Diff(outcome{Code: 1, Stdout: `Phase:      Waiting
Message:    held
Stable:     shop-v1
Candidate:  shop-v2
Updated:    0/2
Step:       u/3

CLUSTER  WAVE  STAGE   WEIGHT  HEALTH
east     1     Canary  20%     Ready
west     -     Stable  -       Unknown: unreachable
`}, run("status", "shop")); diff != "" {
		t.Errorf("status (-want +got):\n%s", diff)
	}
	c.mentions(run("status", "shop", "-o", "json"), 1, `"step": "u/3"`)
	c.mentions(run("resume", "shop", "--step", "u/2"), 1, "it is at step u/3")
	c.mentions(run("resume", "shop", "--step", ""), 2, "--step is empty")
	annotated(v1alpha1.ResumeAnnotation, "")
	c.mentions(run("abort", "shop"), 0, "giving up shop-v2")
	annotated(v1alpha1.AbortAnnotation, "u/2")
	report(underWay+"phase: RolledBack, rollback: {reason: Aborted, message: aborted}", "back")
	c.mentions(waiting.finish(), 1, "RolledBack")
	c.mentions(run("retry", "shop"), 0, "retrying shop-v2")
	annotated(v1alpha1.RetryAnnotation, "u/2")

	report(underWay+"phase: Waiting, step: u/7, weight: 20", "held")
	c.mentions(run("pause", "shop"), 0, "paused")
	c.mentions(run("resume", "shop"), 0, "no longer paused")
	annotated(v1alpha1.ResumeAnnotation, "")
	c.mentions(run("resume", "shop"), 0, "at 20%")
	annotated(v1alpha1.ResumeAnnotation, "u/7")
}
