package main

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
)

// patch is what Trimtab's webhook sends for the benchmark's pods.
const patch = `[{"op":"add","path":"/metadata/annotations/yunikorn.apache.org~1app-id","value":"shop"}]`

// admitAll registers a webhook for new pods that does nothing. Tuned, it sends a fixed patch, which shows what the API
// server takes to apply one.
func admitAll(ctx context.Context, p *probe.Probe, client kubernetes.Interface) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		probe.Must(json.NewDecoder(r.Body).Decode(&review))
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if p.Tuned {
			review.Response.Patch, review.Response.PatchType = []byte(patch), new(admissionv1.PatchTypeJSONPatch)
		}
		p.Reconciled("")
		w.Header().Set("Content-Type", "application/json")
		probe.Must(json.NewEncoder(w).Encode(review))
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	_, err := client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(ctx, &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "bare"},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "bare.bench.trimtab.dev",
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
			SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	probe.Must(err)
}
