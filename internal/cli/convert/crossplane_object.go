package convert

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// providerObject converts an Object of provider-kubernetes.
func (in *input) providerObject(s *source) {
	meta, spec := metadata(s.root.get("metadata")), s.root.get("spec")
	reference := spec.get("providerConfigRef").or(spec.get("providerRef"))
	target := cmp.Or(reference.get("name").text(), "default")
	kind := reference.get("kind").text()
	if s.Group == objectGroup {
		// The kind is cluster-scoped, so the server ignored any namespace.
		kind, meta.Namespace = "ProviderConfig", ""
	}
	reference.get("policy").drop(Note, "the Target is looked up whenever it is needed")
	switch config := in.find(s.Group, cmp.Or(kind, "ClusterProviderConfig"), s.namespace, target); {
	case config == nil || secretNamespace(config) == "":
		reference.report(Note, "needs a Target named %q in the namespace that the RemoteResource is applied to", target)
	case meta.Namespace == "":
		meta.Namespace = secretNamespace(config)
	case meta.Namespace != secretNamespace(config):
		reference.report(Lost, "Target %q is in namespace %q, and a RemoteResource needs one in its own", target, secretNamespace(config))
	}
	resource := remoteResource(meta, spec.get("forProvider", "manifest"), s.name)
	resource.Spec.Policy = remotePolicy(spec)
	if resource.Spec.Policy == "" {
		s.root.report(Note, "deleting the original deletes the remote object unless its deletionPolicy is Orphan")
	}
	var object unstructured.Unstructured
	if object.UnmarshalJSON(resource.Spec.Manifest.Raw) == nil && resource.Spec.Policy != v1alpha1.PolicyObserveOnly {
		in.writes(writer{source: s}, placed{meta.Namespace + "/" + target, identityOf(&object)})
	}
	if propagation := spec.get("forProvider", "deletionPropagationPolicy"); propagation.text() == "Foreground" {
		propagation.report(Note, "the remote object's dependents are deleted after it, not before")
	} else if propagation.text() != "Background" && resource.Spec.Policy == "" {
		propagation.drop(Safeguard, "Trimtab deletes an object's dependents with it")
	}
	spec.get("forProvider").sweep(Safeguard)
	// Every RemoteResource is watched, and none is polled.
	spec.get("watch").take()
	spec.get("readiness", "noRequeue").take()
	if policy := spec.get("readiness", "policy"); policy.text() == "DeriveFromCelQuery" || policy.text() == "AllTrue" {
		spec.get("readiness").drop(Lost, "readiness is judged from the remote object's standard status")
	} else {
		policy.drop(Note, "readiness is judged from the remote object's standard status")
	}
	for _, item := range spec.get("references").items() {
		dropReference(item)
	}
	for _, key := range []string{"connectionDetails", "writeConnectionSecretToRef", "publishConnectionDetailsTo"} {
		spec.get(key).drop(Lost, "Trimtab copies nothing from a remote cluster into a Secret")
	}
	s.emitFor(target, resource)
}

func dropReference(n node) {
	from := n.get("patchesFrom")
	switch to := cmp.Or(n.get("toFieldPath").text(), from.get("fieldPath").text()); {
	case !from.present():
		n.drop(Lost, "dependsOn is not carried over: the resource is applied without waiting for %q, which can be deleted before it", n.get("dependsOn", "name").text())
	case slices.Contains([]string{"metadata", "metadata.name", "metadata.namespace"}, to):
		n.drop(Safeguard, "patchesFrom sets %s, so without it another object would be written", to)
	default:
		n.drop(Lost, "patchesFrom is not carried over: write %s in the manifest", to)
	}
}

// remotePolicy never allows more than the original did. It returns "" for the default.
func remotePolicy(spec node) v1alpha1.RemotePolicy {
	at, actions := spec.get("managementPolicies"), []string{"*"}
	if at.present() {
		actions = at.texts()
	} else if at = spec.get("managementPolicy"); at.text() != "" && at.text() != "Default" {
		// v1alpha1 joins the actions into one word.
		actions = slices.DeleteFunc([]string{"Observe", "Create", "Update", "Delete"}, func(action string) bool {
			return !strings.Contains(at.text(), action)
		})
	}
	may := func(action string) bool { return slices.Contains(actions, action) || slices.Contains(actions, "*") }
	deletion := spec.get("deletionPolicy")
	if !slices.Contains([]string{"", "Delete", "Orphan"}, deletion.text()) {
		deletion.invalid("must be Delete or Orphan")
	}
	deletes := may("Delete") && deletion.text() != "Orphan"
	switch writes := may("Observe") && may("Create") && may("Update"); {
	case writes && deletes:
		return ""
	case writes:
		return v1alpha1.PolicyOrphanOnDelete
	case !may("Observe") || may("Create") || may("Update") || deletes:
		at.report(Safeguard, "no policy allows just %q; the nearest that allows no more is ObserveOnly", actions)
	}
	return v1alpha1.PolicyObserveOnly
}

// secretNamespace returns where a ProviderConfig's Target goes, since that must be beside its Secret.
func secretNamespace(config *source) string {
	return cmp.Or(config.root.get("spec", "credentials", "secretRef", "namespace").namespace(), config.namespace)
}

func providerConfig(s *source) {
	meta, credentials := metadata(s.root.get("metadata")), s.root.get("spec", "credentials")
	if from := credentials.get("source"); from.text() != "Secret" {
		from.refuse("a Target needs a kubeconfig in a Secret, and these credentials come from %q", from.text())
		return
	}
	if meta.Namespace = secretNamespace(s); meta.Namespace != s.namespace {
		credentials.get("secretRef").report(Note, "the Target goes beside its Secret, in namespace %q, and serves the RemoteResources there", meta.Namespace)
	}
	s.root.get("spec", "identity").drop(Lost, "a Target uses only its kubeconfig, which must hold a token or a client certificate")
	s.emit(&v1alpha1.Target{ObjectMeta: meta, Spec: v1alpha1.TargetSpec{KubeconfigSecretRef: v1alpha1.KeyReference{
		Name: credentials.get("secretRef", "name").required(), Key: credentials.get("secretRef", "key").text(),
	}}})
}
