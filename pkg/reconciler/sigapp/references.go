package sigapp

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/pkg/apis/app/v1beta1"
)

// mayAdopt reports whether a component is one that addOwnerRef is meant for. One with a controller got its labels from
// that controller and goes with it: a second owner would keep it alive, as a Pod without its ReplicaSet.
func (s selection) mayAdopt(m membership.Member) bool {
	if !s.app.Spec.AddOwnerRef || !s.adoptable[m.GroupKind] || m.Object == nil || m.Object.GetDeletionTimestamp() != nil {
		return false
	}
	return metav1.GetControllerOfNoCopy(m.Object) == nil
}

// keeps reports whether a reference may stay on an object that the Application owns. It judges the very version that
// an edit names, so it does not matter that the components came from another cache.
func (s selection) keeps(m membership.Member, ref metav1.OwnerReference) bool {
	_, listed := s.adoptable[m.GroupKind]
	switch {
	case !membership.IsSIGApplication(ref):
		return true
	case m.Namespace == "":
		return false // No namespaced object can own a cluster-scoped one.
	case ref.UID != s.app.UID:
		return true
	case m.Namespace != s.app.Namespace || m.Object.GetUID() == s.app.UID:
		return false
	case ref.Controller != nil && *ref.Controller:
		return true // addOwnerRef never made such a reference, so it is somebody else's.
	default:
		return s.app.Spec.AddOwnerRef && listed && s.selector != nil && s.selector.Matches(labels.Set(m.Object.GetLabels()))
	}
}

// adopted returns references that end with one to the Application. That replaces any to an earlier Application of the
// same name, and so saves the object from the garbage collector.
func adopted(refs []metav1.OwnerReference, app *v1beta1.Application) []metav1.OwnerReference {
	others := slices.DeleteFunc(slices.Clone(refs), func(ref metav1.OwnerReference) bool {
		return membership.IsSIGApplication(ref) && ref.Name == app.Name
	})
	return append(others, metav1.OwnerReference{
		APIVersion: v1beta1.SchemeGroupVersion.String(), Kind: membership.SIGApplication.Kind, Name: app.Name, UID: app.UID,
		Controller: new(false), BlockOwnerDeletion: new(true),
	})
}

func owns(app *v1beta1.Application, obj metav1.Object) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == app.UID })
}
