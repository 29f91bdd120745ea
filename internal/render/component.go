package render

import "github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"

// Component is one component of an instance, rendered for one cluster.
type Component struct {
	Request   Request
	DependsOn []string
	// PropertiesFrom have to be merged into the Request's properties before it is rendered.
	PropertiesFrom []v1alpha1.PropertiesSource
	Objects        []Object
	// Canary marks the copy that runs beside a component during a rollout's traffic steps.
	Canary bool
	// Retiring marks what only the outgoing revision has. It is kept, but neither judged nor waited for.
	Retiring bool
}
