package controllerruntime

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/ptr"

	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
)

// webhookEntry is how the handler at a path is to be registered. Its hook has no Admit yet.
type webhookEntry struct {
	path string
	hook webhook.Hook
}

// readManifests returns the webhooks of the configurations in a YAML stream, in their order. It skips other objects.
func readManifests(data []byte) (entries []webhookEntry, _ error) {
	decoder := yaml.NewYAMLOrJSONDecoder(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop)), 4096)
	for {
		// A validating configuration has the same fields, less one.
		var config registrationv1.MutatingWebhookConfiguration
		switch err := decoder.Decode(&config); {
		case errors.Is(err, io.EOF) && len(entries) == 0:
			return nil, errors.New("there is no webhook in Options.WebhookManifests")
		case errors.Is(err, io.EOF):
			return entries, nil
		case err != nil:
			return nil, fmt.Errorf("reading Options.WebhookManifests: %w", err)
		}
		for _, w := range config.Webhooks {
			entries = append(entries, webhookEntry{pathOf(w.ClientConfig), hookOf(w, config.Kind == "MutatingWebhookConfiguration")})
		}
	}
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
