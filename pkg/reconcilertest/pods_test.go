package reconcilertest_test

import (
	"cmp"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
)

func workloadRows() rt.Table {
	const template = `template: {metadata: {labels: {app: db}}, spec: {%scontainers: [{name: db, image: %s}]}}`
	object := func(kind, name, rest string) runtime.Object {
		version := map[string]string{"Job": "batch/v1", "Deployment": "apps/v1", "StatefulSet": "apps/v1"}[kind]
		return rt.YAML(fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: %q}, %s}`, cmp.Or(version, "v1"), kind, name, rest))
	}
	set := func(replicas int, image string) runtime.Object {
		return object("StatefulSet", "db", fmt.Sprintf(`spec: {replicas: %d, selector: {matchLabels: {app: db}}, `+template+`, volumeClaimTemplates: [
			{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}`, replicas, "", image))
	}
	job := func(more string) runtime.Object {
		return object("Job", "load", fmt.Sprintf(`spec: {%s, `+template+`}`, more, "restartPolicy: Never, ", "a"))
	}
	podOf := func(image string) runtime.Object {
		return &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: image}}}}
	}
	claim := object("PersistentVolumeClaim", "data-db-1", "status: {phase: Bound, capacity: {storage: 1Gi}}")
	return rt.Table{{
		Name:  "a Deployment turns ready, rolls and stalls",
		Given: rt.Objects{deployment("web", "a")},
		Steps: rt.Steps{
			rt.Has(podOf("a"), object("Deployment", "web", `status: {availableReplicas: 1, conditions: [{type: Available, status: "True"}]}`)),
			rt.Apply(deployment("web", "b")), rt.Has(podOf("b"), object("Deployment", "web", "status: {observedGeneration: 2, updatedReplicas: 1}")), rt.Absent(podOf("a")),
			rt.Pods(rt.Unready, deployment("web", "")), rt.Has(object("Deployment", "web", "status: {readyReplicas: 0, unavailableReplicas: 1}")),
		},
	}, {
		Name:  "a StatefulSet keeps its claims",
		Given: rt.Objects{set(2, "a")},
		Steps: rt.Steps{
			rt.Has(claim, object("StatefulSet", "db", "status: {readyReplicas: 2}")),
			rt.Apply(set(1, "b")), rt.Has(claim, podOf("b"), object("StatefulSet", "db", "status: {replicas: 1, currentReplicas: 1, updatedReplicas: 1}")), rt.Absent(podOf("a")),
		},
	}, {
		Name:  "a Job runs until its pods succeed",
		Given: rt.Objects{job("completions: 2, suspend: true")},
		Steps: rt.Steps{
			rt.Absent(podOf("a")), rt.Apply(job("completions: 2, suspend: false")),
			rt.Pods(rt.Succeeded, job("completions: 2")), rt.Has(object("Job", "load", "status: {active: 1, succeeded: 1}")),
			rt.Pods(rt.Succeeded, job("completions: 2")), rt.Has(object("Job", "load", "status: {active: 0, conditions: [{type: Complete}]}")),
		},
	}, {
		Name:  "a Job fails past its limit",
		Given: rt.Objects{job("backoffLimit: 1, completionMode: Indexed")},
		Steps: rt.Steps{
			rt.Pods(rt.Failed, job("backoffLimit: 1")), rt.Has(object("Job", "load", "status: {active: 1, failed: 1}")),
			rt.Pods(rt.Failed, job("backoffLimit: 1")), rt.Has(object("Job", "load", "status: {conditions: [{type: Failed}]}")),
			rt.Pods(rt.Failed, job("backoffLimit: 1")).Denied("has no running pod"),
		},
	}}.With(rt.Options{Workloads: true})
}

func TestStandInsRunWorkloads(t *testing.T) {
	t.Parallel()
	workloadRows().Run(t, sites)
	fails(t, workloadRows()[2:3].With(rt.Options{}), "expectation", says("set Options.Workloads"), sites)
}

func TestAControllerOfWorkloadsExploresCleanly(t *testing.T) {
	t.Parallel()
	row := rt.Row{Given: rt.Objects{site("blog", "nginx:1")}, Steps: rt.Steps{rt.Apply(site("blog", "nginx:2"))}, Want: rt.Objects{withStatus("blog", "ready")}}
	passes(t, capture.Sink{}, row, rt.Options{Workloads: true}, website)
}
