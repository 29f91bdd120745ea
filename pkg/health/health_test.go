package health

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const (
	deployment = "apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2, progressDeadlineSeconds: 600}, "
	rolledOut  = `status: {observedGeneration: 1, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2,
		conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}`
	job    = "apiVersion: batch/v1, kind: Job, "
	pod    = "apiVersion: v1, kind: Pod, "
	custom = "apiVersion: example.com/v1, kind: Widget, "
)

func parse(t testing.TB, fields string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+fields+"}"), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}

var cases = map[string]struct {
	object string
	want   Result
}{
	"rolled out": {deployment + "metadata: {generation: 1}, " + rolledOut, Result{Status: Ready}},
	"old generation": {deployment + "metadata: {generation: 2}, " + rolledOut,
		result(InProgress, "Deployment generation is 2, but latest observed generation is 1")},
	"mid-rollout": {deployment + "status: {replicas: 3, updatedReplicas: 1, readyReplicas: 2, availableReplicas: 2}", result(InProgress, "Updated: 1/2")},
	"over quota": {deployment + `status: {conditions: [{type: ReplicaFailure, status: "True", message: exceeded quota}]}`,
		result(InProgress, "Replicas: 0/2: exceeded quota")},
	"past its deadline": {deployment + `status: {conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`,
		result(Failed, "Progress deadline exceeded")},
	"OnDelete without pods": {"apiVersion: apps/v1, kind: StatefulSet, spec: {updateStrategy: {type: OnDelete}}", result(InProgress, "Ready: 0/1")},
	"unbound claim":         {"apiVersion: v1, kind: PersistentVolumeClaim, status: {phase: Pending}", result(InProgress, "PVC is not Bound. phase: Pending")},

	"new Job":       {job, result(InProgress, "Job not started")},
	"suspended Job": {job + `status: {conditions: [{type: Suspended, status: "True"}]}`, result(InProgress, "Job is suspended")},
	"running Job":   {job + "status: {startTime: '2026-01-01T00:00:00Z'}", result(InProgress, "Job is running")},
	"complete Job":  {job + `status: {conditions: [{type: Complete, status: "True"}]}`, Result{Status: Ready}},
	"failed Job": {job + `status: {conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded}]}`,
		result(Failed, "Job failed: BackoffLimitExceeded")},
	"failing Job": {job + `status: {startTime: '2026-01-01T00:00:00Z', conditions: [{type: FailureTarget, status: "True"}]}`, result(Failed, "Job failed")},

	"evicted Pod": {pod + "status: {phase: Failed, reason: Evicted}", result(Failed, "Pod failed: Evicted")},
	"old unschedulable Pod": {pod + `metadata: {creationTimestamp: '2001-01-01T00:00:00Z'},
		status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: no nodes}]}`,
		result(InProgress, "Pod is not scheduled: Unschedulable: no nodes")},
	"crashing Pod": {pod + "status: {phase: Running, containerStatuses: [7, {name: web, state: {waiting: {reason: CrashLoopBackOff}}}]}",
		result(Failed, "container web: CrashLoopBackOff")},
	"Pod without its image": {pod + "status: {phase: Pending, initContainerStatuses: [{name: init, state: {waiting: {reason: ErrImagePull}}}]}",
		result(InProgress, "container init: ErrImagePull")},
	"lost Pod": {pod + "status: {phase: Unknown}", result(Unknown, "unknown phase Unknown")},

	"no status":       {custom, Result{Status: Ready}},
	"odd status":      {custom + "status: fine", Result{Status: Ready}},
	"not programmed":  {custom + "status: {conditions: [{type: Programmed, status: Unknown, reason: Pending}]}", result(InProgress, "Programmed is Unknown: Pending")},
	"did not succeed": {custom + `status: {conditions: [{type: Succeeded, status: "False"}]}`, result(Failed, "Succeeded is False")},
	"no reason":       {custom + "status: {conditions: [{type: Ready, status: Unknown}]}", result(InProgress, "Ready is Unknown")},
	"no truth":        {custom + "status: {conditions: [{type: Ready}]}", result(InProgress, "Ready is Unknown")},
	"odd types":       {custom + "status: {observedGeneration: abc, conditions: [x, {type: Ready, status: false, reason: 4, message: down}]}", result(InProgress, "Ready is False: down")},
	"stalled":         {custom + `status: {conditions: [{type: Stalled, status: "True"}]}`, result(Failed, "Stalled")},
	"new Application": {"apiVersion: trimtab.dev/v1alpha1, kind: Application", result(InProgress, "not reconciled yet")},
	"old condition": {custom + `metadata: {generation: 3}, status: {conditions: [{type: Ready, status: "True", observedGeneration: 2}]}`,
		result(InProgress, "generation is 3, but its Ready condition describes generation 2")},
	"long message": {custom + `status: {conditions: [{type: Ready, status: "False", message: ` + strings.Repeat("é", 500) + "}]}",
		result(InProgress, "Ready is False: "+strings.Repeat("é", 118)+"...")},
	"terminating": {custom + "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z', finalizers: [example.com/keep]}",
		result(Terminating, "being deleted; waiting for finalizers [example.com/keep]")},
}

func TestOf(t *testing.T) {
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			obj := parse(t, tc.object)
			if diff := cmp.Diff(tc.want, Of(obj)); diff != "" {
				t.Errorf("health (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(parse(t, tc.object), obj); diff != "" {
				t.Errorf("the object was changed (-before +after):\n%s", diff)
			}
		})
	}
}

func BenchmarkOf(b *testing.B) {
	obj := Trim(parse(b, cases["rolled out"].object))
	for b.Loop() {
		Of(obj)
	}
}
