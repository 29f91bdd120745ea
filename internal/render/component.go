package render

// Component is one component of an instance, rendered for one cluster.
type Component struct {
	Request   Request
	DependsOn []string
	Objects   []Object
	// Canary marks the copy that runs beside a component during a rollout's traffic steps.
	Canary bool
	// Retiring marks what only the outgoing revision has. It is kept, but neither judged nor waited for.
	Retiring bool
}
