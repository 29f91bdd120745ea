package webhook

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// entry is one webhook in a configuration of either kind: a validating one has the same fields, less one.
type entry = registrationv1.MutatingWebhook

func entryName(hook *Hook, opts Options) string {
	return hook.Name + "." + ConfigurationName(opts.Component, opts.Namespace)
}

// clientConfig leads to a path of this process.
func clientConfig(path string, opts Options) registrationv1.WebhookClientConfig {
	if opts.URL != "" {
		return registrationv1.WebhookClientConfig{URL: new(opts.URL + "/" + path)}
	}
	return registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{
		Namespace: opts.Namespace, Name: opts.Service, Path: new("/" + path), Port: new(int32(443)),
	}}
}

// newEntry spells out every default of the API server, so that what is read back equals what was written.
func newEntry(hook *Hook, rules []Rule, token string, opts Options) entry {
	e := entry{
		Name:                    entryName(hook, opts),
		ClientConfig:            clientConfig(token+"/"+hook.Name, opts),
		Rules:                   rules,
		FailurePolicy:           new(registrationv1.Fail),
		MatchPolicy:             new(registrationv1.Equivalent),
		NamespaceSelector:       cmp.Or(hook.NamespaceSelector, &metav1.LabelSelector{}),
		ObjectSelector:          cmp.Or(hook.ObjectSelector, &metav1.LabelSelector{}),
		MatchConditions:         hook.MatchConditions,
		SideEffects:             new(registrationv1.SideEffectClassNone),
		TimeoutSeconds:          new(int32(hook.timeout() / time.Second)),
		AdmissionReviewVersions: []string{"v1"},
	}
	if hook.Exact {
		e.MatchPolicy = new(registrationv1.Exact)
	}
	// A process that is killed cannot withdraw its URL, and nothing will restart it. That must not block the cluster.
	if hook.FailOpen || opts.URL != "" {
		e.FailurePolicy = new(registrationv1.Ignore)
	}
	if hook.SideEffects {
		e.SideEffects = new(registrationv1.SideEffectClassNoneOnDryRun)
	}
	if hook.Reinvoke {
		e.ReinvocationPolicy = new(registrationv1.IfNeededReinvocationPolicy)
	} else if hook.Mutating {
		e.ReinvocationPolicy = new(registrationv1.NeverReinvocationPolicy)
	}
	return e
}

// conversionEntry is a CRD's conversion webhook, in the form that [crd.read] gives.
func conversionEntry(opts Options) entry {
	return entry{ClientConfig: clientConfig(conversionPath, opts), AdmissionReviewVersions: []string{"v1"}}
}

func withBundle(entries []entry, bundle []byte) []entry {
	entries = slices.Clone(entries)
	for i := range entries {
		entries[i].ClientConfig.CABundle = bundle
	}
	return entries
}

// digest identifies entries, whatever their caBundle.
func digest(entries []entry) string {
	data, _ := json.Marshal(append([]entry{}, withBundle(entries, nil)...)) // Plain data always encodes.
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

// convert copies between the mutating and the validating form.
func convert[To, From any](from []From) ([]To, error) {
	data, err := json.Marshal(from)
	if err != nil {
		return nil, err
	}
	var to []To
	err = json.Unmarshal(data, &to)
	return to, err
}
