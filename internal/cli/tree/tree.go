package tree

import (
	"slices"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/health"
)

// Node is an Application, or something under it: a member, a component, a binding, a cluster or a rollout.
// Its text is untrusted.
type Node struct {
	Group     string        `json:"group,omitempty"`
	Kind      string        `json:"kind"`
	Namespace string        `json:"namespace,omitempty"`
	Name      string        `json:"name"`
	Status    health.Status `json:"status"`
	// Message says why it is not ready.
	Message string `json:"message,omitempty"`
	// Cause is what keeps a workload or a claim from being ready, according to its pods or Events.
	Cause string `json:"cause,omitempty"`
	// Component made the member, in Cluster.
	Component string `json:"component,omitempty"`
	Cluster   string `json:"cluster,omitempty"`
	// Canary means that the member belongs to the component's canary.
	Canary bool `json:"canary,omitempty"`
	// Revision is what an Application, a binding or a cluster runs, with any other that it is on its way to.
	Revision string `json:"revision,omitempty"`
	// Progress is a rollout's.
	Progress string `json:"progress,omitempty"`
	// Components are a cluster's.
	Components []Node `json:"components,omitempty"`

	// The rest is set for Applications and bindings only.

	Placement string `json:"placement,omitempty"`
	Rollouts  []Node `json:"rollouts,omitempty"`
	Clusters  []Node `json:"clusters,omitempty"`
	Bindings  []Node `json:"bindings,omitempty"`

	// Stale means that the status is missing or describes an earlier spec.
	Stale           bool                `json:"stale,omitempty"`
	ComponentsReady string              `json:"componentsReady,omitempty"`
	Descriptor      v1alpha1.Descriptor `json:"descriptor,omitzero"`
	Info            []Info              `json:"info,omitempty"`
	// Conditions are those that add something to Message.
	Conditions []string `json:"conditions,omitempty"`
	Members    []Node   `json:"members,omitempty"`
	// Unlisted counts the members that the status leaves out.
	Unlisted int `json:"unlisted,omitempty"`
	// Collapsed says why a nested Application's members are not given.
	Collapsed string `json:"collapsed,omitempty"`
}

// Info is a fact from spec.info. One that is held in another object is never looked up.
type Info struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// View is one reading of the Applications that a query names.
type View struct {
	Applications []Node
	// Warnings name the kinds that could not be read.
	Warnings []string
}

// Ready reports whether there are Applications and all are ready, with their bindings.
func (v View) Ready() bool {
	return len(v.Applications) > 0 && !slices.ContainsFunc(v.Applications, unready)
}

func unready(n Node) bool {
	return n.Status != health.Ready || slices.ContainsFunc(n.Bindings, unready)
}

type identity struct{ group, kind, namespace, name string }

func (n *Node) identity() identity { return identity{n.Group, n.Kind, n.Namespace, n.Name} }

// title names the group only for Applications, and the namespace only where it is not the parent's.
func (n *Node) title(parentNamespace string) string {
	kind, name := n.Kind, n.Name
	if _, ok := n.applicationResource(); ok {
		kind += "." + n.Group
	}
	if n.Namespace != "" && n.Namespace != parentNamespace {
		name = n.Namespace + "/" + name
	}
	return kind + " " + name
}

func (n *Node) verdict() string {
	verdict := string(n.Status)
	if n.ComponentsReady != "" {
		verdict += " (" + n.ComponentsReady + ")"
	}
	if n.Message != "" {
		verdict += ": " + n.Message
	}
	return verdict
}
