package podmeta_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func (r *rig) newNamespace(meta metav1.ObjectMeta) string {
	r.Helper()
	name := must(r.client.CoreV1().Namespaces().Create(r.Context(), &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{}))(r.T).Name
	_, _ = r.client.CoreV1().ServiceAccounts(name).Create(r.Context(), // The control plane may be quicker.
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	return name
}

// awaitAdmitted dry-runs a bare pod until the API server has taken up a change to the webhook configurations.
func (r *rig) awaitAdmitted(what string, ok func(*corev1.Pod) bool) {
	r.Helper()
	clustertest.Eventually(r.T, what, func() error {
		pod, err := r.client.CoreV1().Pods(r.namespace).Create(r.Context(), newPod("probe", nil, nil), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && !ok(pod) {
			err = fmt.Errorf("a pod has the labels %v, the annotations %v and the gates %v", pod.Labels, pod.Annotations, pod.Spec.SchedulingGates)
		}
		return err
	})
}

func (r *rig) registeredIn() (configurations []string) {
	r.Helper()
	for _, c := range must(r.client.AdmissionregistrationV1().MutatingWebhookConfigurations().List(r.Context(), metav1.ListOptions{}))(r.T).Items {
		if len(c.Webhooks) > 0 && c.Webhooks[0].Name == "podmeta-admission.trimtab-webhook."+system {
			configurations = append(configurations, c.Name)
		}
	}
	return configurations
}

func TestOnlyWhatThePolicyCoversIsSent(t *testing.T) {
	r := install(t)
	prefix := r.namespace
	ml := r.newNamespace(metav1.ObjectMeta{Name: prefix + "-ml", Labels: keys{"team": "ml"}})
	sandbox := r.newNamespace(metav1.ObjectMeta{Name: prefix + "-sandbox"})
	webhook := r.webhook()
	sent := func() (namespaces []string) {
		for _, namespace := range []string{metav1.NamespaceSystem, system, r.namespace, ml, sandbox} {
			before := webhook.metric("trimtab_admission_requests_total", `"podmeta-admission"`)
			pod := newPod("probe", nil, nil)
			pod.Spec.Containers[0].SecurityContext = restricted
			must(r.client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))(t)
			if webhook.metric("trimtab_admission_requests_total", `"podmeta-admission"`) > before {
				namespaces = append(namespaces, namespace)
			}
		}
		return namespaces
	}
	for _, tc := range []struct {
		policy keys
		want   []string
	}{
		{keys{}, []string{r.namespace, ml, sandbox}},
		{keys{"mode": "off"}, nil},
		{keys{"includeNamespaces": "kube-system, " + sandbox}, []string{metav1.NamespaceSystem, sandbox}},
		{keys{"includeNamespaces": "*-system, " + prefix + "-*", "excludeNamespaces": "*-sandbo?"}, []string{ml}},
		{keys{"includeNamespaceSelector": "team=ml"}, []string{ml}},
		{keys{"excludeNamespaceSelector": "team", "excludeNamespaces": sandbox}, []string{r.namespace}},
	} {
		must(r.client.CoreV1().ConfigMaps(system).Update(t.Context(), policyOf(tc.policy), metav1.UpdateOptions{}))(t)
		r.wait("--require=webhook", "--system-namespace", system)
		r.same(fmt.Sprint("the number of registrations once the wait for ", tc.policy, " is over"), min(len(tc.want), 1), len(r.registeredIn()))
		clustertest.Eventually(t, fmt.Sprint("the pods of ", tc.want, " to be sent under ", tc.policy), func() error {
			if got := sent(); !slices.Equal(got, tc.want) {
				return fmt.Errorf("those of %v are", got)
			}
			return nil
		})
	}
}

// otherWebhook registers one for the pods of the rig's namespace, which is called only once. patch gives JSON Patch operations.
func (r *rig) otherWebhook(configuration, name string, patch func(*corev1.Pod) string) {
	r.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var review admissionv1.AdmissionReview
		var pod corev1.Pod
		if json.NewDecoder(req.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &pod) != nil {
			http.Error(w, "invalid review", http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte("[" + patch(&pod) + "]"),
		}
		_ = json.NewEncoder(w).Encode(review) // The API server reports a failure.
	}))
	r.Cleanup(server.Close)
	bundle := must(json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))(r.T)
	r.check(r.cluster.Apply(r.Context(), fmt.Appendf(nil, `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %s}
webhooks:
- name: %s
  reinvocationPolicy: Never
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions: [v1]
  clientConfig: {url: %q, caBundle: %s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]`, configuration, name, server.URL, bundle, r.namespace)))
}

func TestKueueSeesTheQueueName(t *testing.T) {
	const queueName, gate = "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/admission"
	r := install(t)
	r.namespace = r.newNamespace(metav1.ObjectMeta{GenerateName: "batch-", Annotations: keys{"example.com/default-queue": "batch"}})
	// As Kueue does with its defaults, this gates a pod only if it names a queue.
	r.otherWebhook("kueue-mutating-webhook-configuration", "mpod.kb.io", func(pod *corev1.Pod) string {
		if pod.Labels[queueName] == "" {
			return ""
		}
		return `{"op": "add", "path": "/spec/schedulingGates", "value": [{"name": "` + gate + `"}]}`
	})
	var example corev1.ConfigMap
	r.check(yaml.Unmarshal(must(os.ReadFile("../../examples/podmeta/rules.yaml"))(t), &example))
	r.setPolicy(keys{"mode": "enforce"})
	r.webhook()

	r.setPolicy(example.Data)
	r.wait("--require=webhook")
	r.same("the configurations", []string{"0-trimtab-webhook." + system}, r.registeredIn())
	r.awaitAdmitted("Kueue to gate a pod", func(pod *corev1.Pod) bool {
		return pod.Labels[queueName] == "batch" && slices.Equal(pod.Spec.SchedulingGates, []corev1.PodSchedulingGate{{Name: gate}})
	})

	// Under any other policy, a value that an earlier webhook sets wins over a default.
	r.otherWebhook("kyverno-resource-mutating-webhook-cfg", "queue.example.com", func(*corev1.Pod) string {
		return `{"op": "add", "path": "/metadata/labels", "value": {"queue": "root.theirs"}}`
	})
	r.setPolicy(keys{"mode": "enforce"})
	r.wait("--require=webhook")
	r.same("the configurations", []string{"trimtab-webhook." + system}, r.registeredIn())
	r.awaitAdmitted("the other webhook's queue to be filled in", func(pod *corev1.Pod) bool { return pod.Annotations[queue] == "root.theirs" })
}
