package localcluster_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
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

func TestClaimsAreBound(t *testing.T) {
	f := sharedFixture(t)
	claim := func(name, class string) {
		f.apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s, namespace: $NS},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, %s}}`, name, class))
	}
	f.apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: disks.example.com, volumeBindingMode: WaitForFirstConsumer}`)
	claim("unused", "storageClassName: $NS")
	claim("unknown", "storageClassName: none")
	claim("used", "storageClassName: $NS")
	claim("default", "")
	f.apply(pod("p", "", "volumes: [{name: a, persistentVolumeClaim: {claimName: used}}, {name: b, persistentVolumeClaim: {claimName: unknown}}]"))
	f.await("api/v1", "persistentvolumeclaims/default", `"phase":"Bound"`)
	f.await("api/v1", "persistentvolumeclaims/used", `"phase":"Bound"`)

	claims := f.kube.CoreV1().PersistentVolumeClaims(f.ns)
	bound, err := claims.Get(t.Context(), "default", metav1.GetOptions{})
	must(t, err)
	must(t, claims.Delete(t.Context(), "default", metav1.DeleteOptions{}))
	clustertest.Eventually(t, "the volume to be deleted", func() error {
		if _, err := f.kube.CoreV1().PersistentVolumes().Get(t.Context(), bound.Spec.VolumeName, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("got %v, want NotFound", err) //nolint:errorlint // It may be nil.
		}
		return nil
	})
	f.await("api/v1", "persistentvolumeclaims/unused", `"phase":"Pending"`)
	f.await("api/v1", "persistentvolumeclaims/unknown", `"phase":"Pending"`)
}

func TestAWebhooksServiceIsResolvedByItsEndpoints(t *testing.T) {
	f := sharedFixture(t)
	f.apply(`{apiVersion: v1, kind: Service, metadata: {name: hook, namespace: $NS}, spec: {ports: [{port: 443}]}}`)
	f.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{
  name: hook.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: $NS, name: hook}},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}, rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [podtemplates]}]}]}`)
	template := &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: "t"}}
	template.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: "none"}}
	clustertest.Eventually(t, "the call to fail", func() error {
		_, err := f.kube.CoreV1().PodTemplates(f.ns).Create(t.Context(), template, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if got := fmt.Sprint(err); !strings.Contains(got, "no endpoints available") {
			return errors.New(got)
		}
		return nil
	})
}
