// Package tree reads Applications of both kinds as trees of members, and draws them.
//
// It only reads. An Application is Ready only if its controller has said so of
// its present spec. Cycles, depth and the number of requests are bounded, and
// whatever is left out is said to be.
package tree

import (
	"slices"

	"github.com/trimtab-dev/trimtab/internal/health"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Node is an Application or one of its members. Its text is untrusted.
type Node struct {
	Group     string        `json:"group,omitempty"`
	Kind      string        `json:"kind"`
	Namespace string        `json:"namespace,omitempty"`
	Name      string        `json:"name"`
	Status    health.Status `json:"status"`
	// Message says why it is not ready.
	Message string `json:"message,omitempty"`

	// The rest is set for Applications only.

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
	// Warnings name the kinds of Application that could not be read.
	Warnings []string
}

// Ready reports whether there are Applications and all are ready.
func (v View) Ready() bool {
	return len(v.Applications) > 0 && !slices.ContainsFunc(v.Applications, func(n Node) bool { return n.Status != health.Ready })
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
