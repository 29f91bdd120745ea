package realcluster

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

// Hook is a handler, and the function that stands between it and an API server.
type Hook struct {
	*webhook.Hook
	Review func(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse
}

// ServeHooks registers the handlers with a real API server, at a loopback address, until the row ends.
func (t *Tenancy) ServeHooks(hooks []Hook) error {
	mux := http.NewServeMux()
	server := serve(mux)
	t.closers = append(t.closers, server.Close)
	entry := func(name string, rules []webhook.Rule, admit func(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse) registrationv1.MutatingWebhook {
		mux.Handle("/"+name, reviewer(admit))
		return registrationv1.MutatingWebhook{
			Name: name + ".reconcilertest.trimtab.dev", AdmissionReviewVersions: []string{"v1"},
			Rules:        rules,
			ClientConfig: registrationv1.WebhookClientConfig{URL: new(server.URL + "/" + name), CABundle: bundleOf(server)},
			// The handler's own policy is applied by review. This one keeps a row that has ended from blocking the next.
			FailurePolicy: new(registrationv1.Ignore), SideEffects: new(registrationv1.SideEffectClassNoneOnDryRun), TimeoutSeconds: new(int32(30)),
		}
	}
	for kind, mutating := range map[string]bool{"Mutating": true, "Validating": false} {
		var probed atomic.Bool
		entries := []registrationv1.MutatingWebhook{entry(fmt.Sprint("probe.", mutating), probeRules,
			func(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
				probed.Store(true)
				return &admissionv1.AdmissionResponse{Allowed: true}
			})}
		for _, hook := range hooks {
			if hook.Mutating != mutating {
				continue
			}
			// Review selects by kind, so a wildcard serves one whose CRD comes later.
			var late []string
			e := entry(hook.Name, hook.ResolveRules(func(kind schema.GroupVersionKind) string {
				if resource, served := t.Mapping(kind); served {
					return resource.Resource
				}
				late = append(late, fmt.Sprintf("request.kind.kind == %q", kind.Kind))
				return "*"
			}), hook.Review)
			if e.MatchConditions = hook.MatchConditions; len(e.MatchConditions) > 0 && len(late) > 0 && len(late) == len(hook.Kinds) {
				e.MatchConditions = append([]registrationv1.MatchCondition{{Name: "reconcilertest-kind", Expression: strings.Join(late, " || ")}}, e.MatchConditions...)
			}
			if hook.Exact {
				e.MatchPolicy = new(registrationv1.Exact)
			}
			if hook.Reinvoke {
				e.ReinvocationPolicy = new(registrationv1.IfNeededReinvocationPolicy)
			}
			entries = append(entries, e)
		}
		if err := t.register(kind+"WebhookConfiguration", entries, &probed); err != nil {
			return fmt.Errorf("registering the admission handlers: %w", err)
		}
	}
	return nil
}

var probeRules = []webhook.Rule{{
	Operations: []registrationv1.OperationType{registrationv1.Create},
	Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"podtemplates"}},
}}

func serve(handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	return server
}

func bundleOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

// register returns once the API server calls the configuration's probe.
func (t *Tenancy) register(kind string, entries []registrationv1.MutatingWebhook, probed *atomic.Bool) error {
	fields, err := objects.FieldsOf(&registrationv1.MutatingWebhookConfiguration{
		TypeMeta:   metav1.TypeMeta{APIVersion: registrationv1.SchemeGroupVersion.String(), Kind: kind},
		ObjectMeta: metav1.ObjectMeta{Name: cluster.RowClient}, Webhooks: entries,
	})
	if err == nil {
		_, err = t.Seed(&object{Object: fields})
	}
	if err != nil {
		return err
	}
	const probe = `{"metadata":{"name":"probe"},"template":{"spec":{"containers":[{"name":"probe","image":"probe"}]}}}`
	return eventually(func() error {
		err := t.admin.REST.Post().AbsPath("/api/v1/namespaces/default/podtemplates").Param("dryRun", metav1.DryRunAll).
			SetHeader("Content-Type", "application/json").Body([]byte(probe)).Do(context.Background()).Error()
		if probed.Load() {
			return nil
		}
		return errors.Join(errors.New("the API server does not call them"), err)
	})
}

func reviewer(admit func(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(req.Body).Decode(&review); err != nil || review.Request == nil {
			http.Error(w, "not an AdmissionReview", http.StatusBadRequest)
			return
		}
		response := *admit(req.Context(), review.Request)
		response.UID = review.Request.UID
		w.Header().Set("Content-Type", "application/json")
		// If the API server has hung up, there is nobody to tell.
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: &response})
	}
}
