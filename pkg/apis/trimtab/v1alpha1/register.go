package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SchemeGroupVersion is the group and version of this package's kinds.
var SchemeGroupVersion = schema.GroupVersion{Group: "trimtab.dev", Version: "v1alpha1"}

// Resource qualifies a plural resource name with the trimtab.dev group.
func Resource(resource string) schema.GroupResource {
	return SchemeGroupVersion.WithResource(resource).GroupResource()
}

// AddToScheme registers the kinds of trimtab.dev/v1alpha1.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion,
		&Application{}, &ApplicationList{},
		&ApplicationBinding{}, &ApplicationBindingList{},
		&ApplicationDeployment{}, &ApplicationDeploymentList{},
		&ComponentDefinition{}, &ComponentDefinitionList{},
		&Placement{}, &PlacementList{},
		&RemoteResource{}, &RemoteResourceList{},
		&StoredRevision{}, &StoredRevisionList{},
		&Target{}, &TargetList{},
		&TraitDefinition{}, &TraitDefinitionList{},
	)
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}
