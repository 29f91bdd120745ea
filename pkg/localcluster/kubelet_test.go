package localcluster_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
)

const containers = `containers: [{name: main, image: none}]`

func pod(name, metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: $NS, %s}, spec: {%s, %s}}",
		name, metadata, containers, spec)
}

func failing(value string) string {
	return fmt.Sprintf("annotations: {%s: %q}", localcluster.FailAnnotation, value)
}

func TestWorkloadsBecomeReady(t *testing.T) {
	f := sharedFixture(t)
	for _, w := range []struct{ kind, resource, spec, want string }{
		{"Deployment", "deployments", "replicas: 2", `"availableReplicas":2`},
		{"StatefulSet", "statefulsets", "replicas: 2", `"availableReplicas":2`},
		{"DaemonSet", "daemonsets", "", `"numberAvailable":1`},
	} {
		f.apply(fmt.Sprintf(`
apiVersion: apps/v1
kind: %[1]s
metadata: {name: %[2]s, namespace: $NS}
spec:
  %[3]s
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec: {%[4]s, initContainers: [{name: init, image: none}, {name: sidecar, image: none, restartPolicy: Always}]}`,
			w.kind, w.resource, w.spec, containers))
		f.await("apis/apps/v1", w.resource+"/"+w.resource, w.want)
	}
}

func TestJobsEnd(t *testing.T) {
	f := sharedFixture(t)
	for name, job := range map[string]struct{ metadata, want string }{
		"good": {"", `"type":"Complete"`},
		"bad":  {failing("true"), `"type":"Failed"`},
	} {
		f.apply(fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {name: %s, namespace: $NS}
spec: {backoffLimit: 0, template: {metadata: {%s}, spec: {restartPolicy: Never, %s}}}`, name, job.metadata, containers))
		f.await("apis/batch/v1", "jobs/"+name, job.want)
	}
}

func TestPodFailsWhileAnnotated(t *testing.T) {
	f := sharedFixture(t)
	f.apply(pod("p", "", ""))
	f.await("api/v1", "pods/p", `"type":"Ready","status":"True"`)
	f.apply(pod("p", failing("ImagePullBackOff"), ""))
	f.await("api/v1", "pods/p", `"type":"Ready","status":"False"`, `"reason":"ImagePullBackOff"`)
	f.apply(pod("p", failing("false"), ""))
	f.await("api/v1", "pods/p", `"type":"Ready","status":"True"`)
}

func TestOnlyDeletedPodsGoAway(t *testing.T) {
	f := sharedFixture(t)
	f.apply(pod("gated", "", "schedulingGates: [{name: example.com/wait}]"))
	for name, metadata := range map[string]string{"kept": "", "held": "finalizers: [example.com/hold]", "deleted": ""} {
		f.apply(pod(name, metadata, "terminationGracePeriodSeconds: 3600"))
		f.await("api/v1", "pods/"+name, `"phase":"Running"`)
	}
	for _, name := range []string{"held", "deleted"} {
		must(t, f.kube.CoreV1().Pods(f.ns).Delete(t.Context(), name, metav1.DeleteOptions{}))
	}
	f.await("api/v1", "pods/deleted", gone)
	f.await("api/v1", "pods/held", `"deletionGracePeriodSeconds":0`, `"phase":"Succeeded"`)
	f.await("api/v1", "pods/kept", `"phase":"Running"`)
	f.await("api/v1", "pods/gated", `"phase":"Pending"`)
}
