package webhook

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/webhook/resourcesemantics"

	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
)

// Knative's reconcilers tell their kinds only by writing a webhook configuration. The functions here read them from the
// reconciler's private maps instead, and panic if those have changed.

func notExcluded() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{
		Key: "webhooks.knative.dev/exclude", Operator: metav1.LabelSelectorOpDoesNotExist,
	}}}
}

// hookFor has a name of its own, since Knative's kinds can differ in operations and subresources.
func hookFor(kind schema.GroupVersionKind) webhook.Hook {
	return webhook.Hook{
		Name:  strings.TrimSuffix(strings.ToLower(kind.Kind)+"."+kind.Version+"."+kind.Group, "."),
		Kinds: []schema.GroupVersionKind{kind}, Subresources: []string{"status"}, NamespaceSelector: notExcluded(),
	}
}

func defaultingHooks(reconciler reflect.Value) (hooks []webhook.Hook) {
	for _, kind := range kindsIn(reconciler) {
		hook := hookFor(kind)
		hook.Mutating, hook.Reinvoke = true, true
		hooks = append(hooks, hook)
	}
	return hooks
}

func validationHooks(reconciler reflect.Value) (hooks []webhook.Hook) {
	for _, kind := range kindsIn(reconciler) {
		hook := hookFor(kind)
		if handler := reconciler.FieldByName("handlers").MapIndex(reflect.ValueOf(kind)); handler.IsValid() {
			limitToType(&hook, handler.Elem().Type().Elem())
		} else {
			for _, verb := range reconciler.FieldByName("callbacks").MapIndex(reflect.ValueOf(kind)).FieldByName("supportedVerbs").MapKeys() {
				hook.Operations = append(hook.Operations, admissionv1.Operation(verb.String()))
			}
			slices.Sort(hook.Operations)
		}
		hooks = append(hooks, hook)
	}
	return hooks
}

func limitToType(hook *webhook.Hook, goType reflect.Type) {
	hook.Operations = []admissionv1.Operation{admissionv1.Create, admissionv1.Update, admissionv1.Delete}
	if limited, ok := reflect.TypeAssert[resourcesemantics.VerbLimited](reflect.New(goType)); ok && !slices.Contains(limited.SupportedVerbs(), "*") {
		hook.Operations = nil
		for _, verb := range limited.SupportedVerbs() {
			hook.Operations = append(hook.Operations, admissionv1.Operation(verb))
		}
	}
	if limited, ok := reflect.TypeAssert[resourcesemantics.SubResourceLimited](reflect.New(goType)); ok {
		hook.Subresources, hook.OnlySubresources = nil, !slices.Contains(limited.SupportedSubResources(), "")
		for _, name := range limited.SupportedSubResources() {
			if name != "" {
				hook.Subresources = append(hook.Subresources, strings.TrimPrefix(name, "/"))
			}
		}
	}
}

func configMapHooks(namespace string) []webhook.Hook {
	return []webhook.Hook{{
		Kinds:             []schema.GroupVersionKind{corev1.SchemeGroupVersion.WithKind("ConfigMap")},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
	}}
}

// kindsIn returns, sorted, the kinds that have a type or a callback.
func kindsIn(reconciler reflect.Value) (kinds []schema.GroupVersionKind) {
	for _, key := range slices.Concat(reconciler.FieldByName("handlers").MapKeys(), reconciler.FieldByName("callbacks").MapKeys()) {
		kinds = append(kinds, groupKindOf(key).WithVersion(key.FieldByName("Version").String()))
	}
	slices.SortFunc(kinds, func(a, b schema.GroupVersionKind) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(kinds)
}

// converters returns them sorted, and without their Convert.
func converters(reconciler reflect.Value) (all []webhook.Converter) {
	for kind, conversion := range reconciler.FieldByName("kinds").Seq2() {
		converter := webhook.Converter{Kind: groupKindOf(kind), Types: map[string]reflect.Type{}}
		for version, zygote := range conversion.FieldByName("Zygotes").Seq2() {
			converter.Types[version.String()] = zygote.Elem().Type().Elem()
		}
		all = append(all, converter)
	}
	slices.SortFunc(all, func(a, b webhook.Converter) int { return cmp.Compare(a.Kind.String(), b.Kind.String()) })
	return all
}

func groupKindOf(key reflect.Value) schema.GroupKind {
	return schema.GroupKind{Group: key.FieldByName("Group").String(), Kind: key.FieldByName("Kind").String()}
}
