package controllerruntime

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// webhookEntry is how the handler at a path is to be registered. Its hook has no Admit yet.
type webhookEntry struct {
	path string
	hook webhook.Hook
}

// readManifests returns the webhooks of the configurations in a YAML stream, in their order. It skips other objects.
func readManifests(data []byte) (entries []webhookEntry, _ error) {
	documents, err := manifest.Parse("Options.WebhookManifests", data)
	if err != nil {
		return nil, fmt.Errorf("reading %w", err)
	}
	for _, d := range documents {
		// A validating configuration has the same fields, less one.
		var config registrationv1.MutatingWebhookConfiguration
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(d.Object, &config); err != nil {
			return nil, fmt.Errorf("reading %w", d.Errorf(nil, "%w", err))
		}
		for _, w := range config.Webhooks {
			entries = append(entries, webhookEntry{pathOf(w.ClientConfig), hookOf(w, config.Kind == "MutatingWebhookConfiguration")})
		}
	}
	if len(entries) == 0 {
		return nil, errors.New("there is no webhook in Options.WebhookManifests")
	}
	return entries, nil
}

func pathOf(client registrationv1.WebhookClientConfig) string {
	if client.Service != nil {
		return ptr.Deref(client.Service.Path, "/")
	}
	if u, err := url.Parse(ptr.Deref(client.URL, "")); err == nil {
		return u.Path
	}
	return ""
}

func hookOf(w registrationv1.MutatingWebhook, mutating bool) webhook.Hook {
	// The two configurations may use the same names.
	name := "validate." + w.Name
	if mutating {
		name = "mutate." + w.Name
	}
	return webhook.Hook{
		Name: name, Mutating: mutating, Rules: w.Rules,
		NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, MatchConditions: w.MatchConditions,
		Exact:       ptr.Deref(w.MatchPolicy, "") == registrationv1.Exact,
		FailOpen:    ptr.Deref(w.FailurePolicy, "") == registrationv1.Ignore,
		Reinvoke:    ptr.Deref(w.ReinvocationPolicy, "") == registrationv1.IfNeededReinvocationPolicy,
		SideEffects: ptr.Deref(w.SideEffects, "") == registrationv1.SideEffectClassNoneOnDryRun,
		Timeout:     time.Duration(ptr.Deref(w.TimeoutSeconds, 0)) * time.Second,
	}
}
