package children_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
)

// mirrorImages has a webhook put "mirror/" before the image of each Job that is created in the rig's namespace.
func (r *rig) mirrorImages() {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		var job batchv1.Job
		if json.NewDecoder(request.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &job) != nil {
			http.Error(w, "not a review of a Job", http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
			Patch: fmt.Appendf(nil, `[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"mirror/%s"}]`,
				job.Spec.Template.Spec.Containers[0].Image),
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	r.t.Cleanup(server.Close)
	configurations := r.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations()
	testkit.Must(configurations.Create(r.t.Context(), &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: r.Namespace},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "mirror.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone),
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: r.Namespace}},
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{"batch"}, APIVersions: []string{"v1"}, Resources: []string{"jobs"}},
			}},
		}},
	}, metav1.CreateOptions{}))(r.t)
	r.t.Cleanup(func() { _ = configurations.Delete(context.Background(), r.Namespace, metav1.DeleteOptions{}) })
	r.Eventually("the webhook to be called", func() bool {
		probe := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}
		probe.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "a", Image: "a"}}}
		got, err := r.Kube.BatchV1().Jobs(r.Namespace).Create(r.t.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil && got.Spec.Template.Spec.Containers[0].Image == "mirror/a"
	})
}

func TestAnAdoptedJobThatAWebhookMutatedIsReplacedOnlyForAnotherSpec(t *testing.T) {
	for image, kept := range map[string]string{"a": "", "b": "!"} {
		t.Run(image, func(t *testing.T) {
			d := newDriver(t)
			d.mirrorImages()
			installed := annotated(job("a", ""), children.AdoptAnnotation, "w")
			uid := testkit.Must(d.client(installed).Create(t.Context(), installed, metav1.CreateOptions{FieldManager: "helm"}))(t).GetUID()
			d.finish(true)
			d.sync(children.Replaceable(job(image, "")))
			d.want(installed, kept+string(uid), `"mirror/`+image+`"`)
			d.staysQuiet(installed)
		})
	}
}
