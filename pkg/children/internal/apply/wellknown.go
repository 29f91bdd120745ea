package apply

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/fields"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// Scaler is what else sets a child's replicas.
type Scaler uint8

// The scalers.
const (
	NoScaler Scaler = iota
	// HorizontalPodAutoscaler does nothing at zero replicas, so stopping and starting remain the author's.
	HorizontalPodAutoscaler
	// ScaledObject is KEDA's, which also scales to and from zero.
	ScaledObject
)

// ScalerOf returns the Scaler that objects of a kind are.
func ScalerOf(kind schema.GroupKind) Scaler {
	switch kind {
	case schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}:
		return HorizontalPodAutoscaler
	case schema.GroupKind{Group: "keda.sh", Kind: "ScaledObject"}:
		return ScaledObject
	}
	return NoScaler
}

// ScaleTarget returns the kind and the name of what a scaler scales.
func ScaleTarget(scaler kube.Object) (kind, name string) {
	// One that cannot be converted is reported when it is applied.
	content, _ := Content(scaler)
	target := fields.Child(fields.Child(content, "spec"), "scaleTargetRef")
	name, _ = target["name"].(string)
	if kind, _ = target["kind"].(string); kind == "" {
		kind = "Deployment"
	}
	return kind, name
}

var (
	replicas = fields.Pattern{"spec", "replicas"}
	// controllerAnnotations are prefixes of what Kubernetes' controllers keep on an object, and an export includes.
	controllerAnnotations = []string{
		"deployment.kubernetes.io/", "deprecated.daemonset.template.generation", "pv.kubernetes.io/", "volume.kubernetes.io/",
		"volume.beta.kubernetes.io/storage-provisioner", "autoscaling.alpha.kubernetes.io/conditions",
		"autoscaling.alpha.kubernetes.io/current-metrics", "endpoints.kubernetes.io/", "kubernetes.io/service-account.uid",
	}
	// injectorAnnotations are prefixes of those that ask for a caBundle to be injected.
	injectorAnnotations = []string{"cert-manager.io/inject-", "service.beta.openshift.io/inject-cabundle"}
)

func hasPrefix(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// wellKnown returns the fields that others are known to set, with no setting that says so.
func (m *manifest) wellKnown(live object) (patterns []fields.Pattern) {
	spec, injected := fields.Child(m.content, "spec"), false
	for key := range fields.Child(fields.Child(m.content, "metadata"), "annotations") {
		if hasPrefix(key, controllerAnnotations) {
			patterns = append(patterns, fields.Pattern{"metadata", "annotations", key})
		}
		injected = injected || hasPrefix(key, injectorAnnotations)
	}
	if m.content["status"] != nil {
		patterns = append(patterns, fields.Pattern{"status"})
	}
	stopped := spec["replicas"] == int64(0) || fields.Child(live, "spec")["replicas"] == int64(0)
	// Dropping replicas would reset them to the default.
	if spec["replicas"] == nil && fields.Child(live, "spec")["replicas"] != nil ||
		m.Scaler == ScaledObject || m.Scaler == HorizontalPodAutoscaler && !stopped {
		patterns = append(patterns, replicas)
	}

	bundle := func(holder object, at fields.Pattern, path ...string) {
		if value, found, _ := unstructured.NestedString(holder, path...); found && (injected || !isPEM(value)) {
			patterns = append(patterns, append(at, path...))
		}
	}
	switch m.Kind.String() {
	case "ClusterRole.rbac.authorization.k8s.io":
		if m.content["aggregationRule"] != nil {
			patterns = append(patterns, fields.Pattern{"rules"})
		}
	case "ValidatingWebhookConfiguration.admissionregistration.k8s.io", "MutatingWebhookConfiguration.admissionregistration.k8s.io":
		webhooks, _ := m.content["webhooks"].([]any)
		for i, item := range webhooks {
			webhook, _ := item.(object)
			bundle(webhook, fields.Pattern{"webhooks", fmt.Sprint(i)}, "clientConfig", "caBundle")
		}
	case ownership.CRD.String():
		bundle(m.content, nil, "spec", "conversion", "webhook", "clientConfig", "caBundle")
	case "APIService.apiregistration.k8s.io":
		bundle(m.content, nil, "spec", "caBundle")
	case ownership.Volume.String():
		// Binding completes the reference.
		for _, name := range []string{"apiVersion", "kind", "uid", "resourceVersion"} {
			patterns = append(patterns, fields.Pattern{"spec", "claimRef", name})
		}
	}
	return patterns
}

// isPEM tells a certificate from a placeholder, such as "" or "Cg==".
func isPEM(caBundle string) bool {
	raw, _ := base64.StdEncoding.DecodeString(caBundle)
	return bytes.Contains(raw, []byte("-----BEGIN"))
}
