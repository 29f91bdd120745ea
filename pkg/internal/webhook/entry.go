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

// newEntry spells out every default of the API server, so that what is read back equals what was written.
func newEntry(hook *Hook, resource string, opts Options) entry {
	var operations []registrationv1.OperationType
	for _, op := range hook.operations() {
		operations = append(operations, registrationv1.OperationType(op))
	}
	e := entry{
		Name: entryName(hook, opts),
		Rules: []registrationv1.RuleWithOperations{{
			Operations: operations,
			Rule: registrationv1.Rule{
				APIGroups:   []string{hook.Kind.Group},
				APIVersions: []string{hook.Kind.Version},
				Resources:   []string{resource},
				Scope:       new(registrationv1.AllScopes),
			},
		}},
		FailurePolicy:           new(registrationv1.Fail),
		MatchPolicy:             new(registrationv1.Equivalent),
		NamespaceSelector:       cmp.Or(hook.NamespaceSelector, &metav1.LabelSelector{}),
		ObjectSelector:          cmp.Or(hook.ObjectSelector, &metav1.LabelSelector{}),
		MatchConditions:         hook.MatchConditions,
		SideEffects:             new(registrationv1.SideEffectClassNone),
		TimeoutSeconds:          new(int32(hook.timeout() / time.Second)),
		AdmissionReviewVersions: []string{"v1"},
	}
	if opts.URL != "" {
		e.ClientConfig.URL = new(opts.URL + "/" + hook.Name)
	} else {
		e.ClientConfig.Service = &registrationv1.ServiceReference{
			Namespace: opts.Namespace, Name: opts.Service, Path: new("/" + hook.Name), Port: new(int32(443)),
		}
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

// registeredResource is the resource that an existing entry names for the hook's kind, if there is one.
func registeredResource(hook *Hook, live []entry, opts Options) string {
	for _, e := range live {
		if e.Name == entryName(hook, opts) && len(e.Rules) == 1 && len(e.Rules[0].Resources) == 1 &&
			slices.Equal(e.Rules[0].APIGroups, []string{hook.Kind.Group}) {
			return e.Rules[0].Resources[0]
		}
	}
	return ""
}

func withBundle(entries []entry, bundle []byte) []entry {
	entries = slices.Clone(entries)
	for i := range entries {
		entries[i].ClientConfig.CABundle = bundle
	}
	return entries
}

// digest identifies entries, whatever their caBundle.
func digest(entries []entry) (string, error) {
	data, err := json.Marshal(append([]entry{}, withBundle(entries, nil)...))
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12]), err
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
