package convert

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var serverSetFields = []string{
	"creationTimestamp", "deletionGracePeriodSeconds", "generation", "managedFields", "resourceVersion", "selfLink", "uid",
}

// bookkeeping are prefixes of the labels and annotations that tools and controllers write for themselves.
var bookkeeping = []string{
	"kubectl.kubernetes.io/last-applied-configuration", "app.oam.dev/last-applied-", "oam.dev/kubevela-version",
	"app.oam.dev/generation", "crossplane.io/external-create-", "crossplane.io/external-name",
}

func isBookkeeping(key string) bool {
	return slices.ContainsFunc(bookkeeping, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// metadata converts an object's own metadata.
func metadata(n node) metav1.ObjectMeta {
	for _, key := range serverSetFields {
		n.get(key).take()
	}
	if n.get("name").present() {
		n.get("generateName").take()
	}
	n.get("deletionTimestamp").drop(Lost, "the original is being deleted, and the converted object is not")
	n.get("ownerReferences").drop(Lost, "the converted object has no owner, and the owner may make the original again")
	for _, finalizer := range n.get("finalizers").items() {
		switch name := finalizer.text(); {
		case strings.Contains(name, "orphan"):
			finalizer.report(Safeguard, "finalizer %q keeps objects when their owner is deleted, and Trimtab would delete them", name)
		case !strings.Contains(name, "oam.dev") && !strings.Contains(name, "crossplane.io"):
			finalizer.report(Lost, "finalizer %q is not carried over", name)
		}
	}
	return metav1.ObjectMeta{
		Name: n.get("name").required(), Namespace: n.get("namespace").namespace(),
		Labels: userEntries(n.get("labels")), Annotations: userEntries(n.get("annotations")),
	}
}

// userEntries returns the labels or annotations that are neither bookkeeping nor taken already.
func userEntries(n node) map[string]string {
	out := map[string]string{}
	for _, entry := range n.fields() {
		if entry.mark.taken {
			continue
		}
		key, value := entry.key, entry.text()
		switch {
		case isBookkeeping(key):
		case key == "crossplane.io/paused" || key == velaPause:
			if value == "true" {
				entry.report(Safeguard, "the original is paused, and Trimtab would act on it at once")
			}
		default:
			out[key] = value
		}
	}
	return out
}
