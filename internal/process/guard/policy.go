// Package guard keeps `kubectl delete -f` on the manifests from deleting workloads.
//
// Deleting a CRD deletes its objects, and the garbage collector then deletes what they own. So while any such object
// exists, the controller keeps a ValidatingAdmissionPolicy that refuses the deletion. The manifests do not list the
// policy, and the API server enforces it, so it outlasts the controller. `trimtab uninstall` removes it.
package guard

import (
	"fmt"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Each of these names a policy and its binding.
const (
	installationName = "trimtab-deletion-guard"
	sigAppName       = "trimtab-deletion-guard-app-k8s-io"
)

const (
	applicationsCRD = "applications.trimtab.dev"
	sigAppCRD       = "applications.app.k8s.io"
	nameLabel       = "app.kubernetes.io/name"
)

// Names returns those of the policies, which are also their bindings'.
func Names() []string { return []string{installationName, sigAppName} }

// Refused reports whether an error is a guard's refusal.
func Refused(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "'"+installationName+"'")
}

// A policy refuses the deletion of some objects.
type policy struct {
	name  string
	rules []registrationv1.NamedRuleWithOperations
	// protects is a CEL expression that narrows the rules.
	protects string
	message  string
}

// installation protects all the CRDs or none: half an installation could be neither used nor saved. It knows the system
// namespace by its label, so that it is the same whichever controller writes it.
var installation = policy{
	name: installationName,
	rules: []registrationv1.NamedRuleWithOperations{
		deletionOfCRDs(applicationsCRD, "applicationbindings.trimtab.dev", "applicationdeployments.trimtab.dev",
			"componentdefinitions.trimtab.dev", "placements.trimtab.dev", "remoteresources.trimtab.dev",
			"storedrevisions.trimtab.dev", "targets.trimtab.dev", "traitdefinitions.trimtab.dev"),
		deletionOf("", "namespaces"),
	},
	protects: fmt.Sprintf(`request.resource.resource != "namespaces" || oldObject.metadata.?labels[?%q].orValue("") == "trimtab"`, nameLabel),
	message: "Applications, bindings or RemoteResources exist, and deleting Trimtab's CRDs or namespace would delete their workloads. " +
		"Run 'trimtab uninstall', which keeps them. To keep Trimtab, apply its manifests, and the settings in its ConfigMaps, again.",
}

var sigApp = policy{
	name:     sigAppName,
	rules:    []registrationv1.NamedRuleWithOperations{deletionOfCRDs(sigAppCRD)},
	protects: "true",
	message: "Applications with addOwnerRef exist, and deleting their CRD would delete their workloads. " +
		"Run 'trimtab release -A' first, which keeps them, and 'trimtab uninstall' if the controller no longer runs.",
}

func deletionOf(group, resource string, names ...string) registrationv1.NamedRuleWithOperations {
	return registrationv1.NamedRuleWithOperations{ResourceNames: names, RuleWithOperations: registrationv1.RuleWithOperations{
		Operations: []registrationv1.OperationType{registrationv1.Delete},
		Rule:       registrationv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: []string{resource}},
	}}
}

func deletionOfCRDs(names ...string) registrationv1.NamedRuleWithOperations {
	return deletionOf(crdKind.Group, "customresourcedefinitions", names...)
}

// uninstallDryRun lets through the dry run with which `trimtab uninstall` looks for other refusals. kubectl's names no
// resourceVersion.
const uninstallDryRun = "request.dryRun && request.options.?preconditions.?resourceVersion.hasValue()"

func (p policy) meta(kind string) (metav1.TypeMeta, metav1.ObjectMeta) {
	return metav1.TypeMeta{APIVersion: registrationv1.SchemeGroupVersion.String(), Kind: kind},
		metav1.ObjectMeta{Name: p.name, Labels: map[string]string{nameLabel: "trimtab"}}
}

func (p policy) definition() *registrationv1.ValidatingAdmissionPolicy {
	d := &registrationv1.ValidatingAdmissionPolicy{Spec: registrationv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &registrationv1.MatchResources{ResourceRules: p.rules},
		Validations: []registrationv1.Validation{{
			Expression: fmt.Sprintf("!(%s) || %s", p.protects, uninstallDryRun), Reason: new(metav1.StatusReasonForbidden), Message: p.message,
		}},
	}}
	d.TypeMeta, d.ObjectMeta = p.meta("ValidatingAdmissionPolicy")
	return d
}

func (p policy) binding() *registrationv1.ValidatingAdmissionPolicyBinding {
	b := &registrationv1.ValidatingAdmissionPolicyBinding{Spec: registrationv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: p.name, ValidationActions: []registrationv1.ValidationAction{registrationv1.Deny},
	}}
	b.TypeMeta, b.ObjectMeta = p.meta("ValidatingAdmissionPolicyBinding")
	return b
}
