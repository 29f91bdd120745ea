package tree

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Text draws trees for a terminal. Every line passes through escape, which must keep it one harmless line.
func Text(applications []Node, escape func(string) string) string {
	d := drawing{escape: escape}
	for i := range applications {
		if i > 0 {
			d.line("")
		}
		d.node(&applications[i], "", "", "")
	}
	return d.String()
}

type drawing struct {
	strings.Builder
	escape func(string) string
}

func (d *drawing) line(text string) { d.WriteString(d.escape(text) + "\n") }

func (d *drawing) node(n *Node, parentNamespace, branch, indent string) {
	head := n.title(parentNamespace) + "  " + n.verdict()
	if n.Collapsed != "" {
		head += " (not expanded: " + n.Collapsed + ")"
	}
	d.line(branch + head)
	trunk, branches := "   ", n.branches()
	if len(branches) > 0 || n.Unlisted > 0 {
		trunk = "│  "
	}
	for _, detail := range n.details() {
		d.line(indent + trunk + detail)
	}
	for i := range branches {
		if i == len(branches)-1 && n.Unlisted == 0 {
			d.node(&branches[i], cmp.Or(n.Namespace, parentNamespace), indent+"└─ ", indent+"   ")
		} else {
			d.node(&branches[i], cmp.Or(n.Namespace, parentNamespace), indent+"├─ ", indent+"│  ")
		}
	}
	if n.Unlisted > 0 {
		d.line(indent + "└─ " + n.unlisted())
	}
}

func (n *Node) unlisted() string {
	return fmt.Sprintf("and %d more that the status does not list", n.Unlisted)
}

// details are the labelled lines under a node. Prose is folded into one line each.
func (n *Node) details() (lines []string) {
	add := func(label string, parts ...string) {
		if words := strings.Fields(strings.Join(parts, " ")); len(words) > 0 {
			lines = append(lines, label+": "+strings.Join(words, " "))
		}
	}
	contacts := func(label string, all []v1alpha1.Contact) {
		for _, c := range all {
			add(label, c.Name, c.Email, c.URL)
		}
	}
	add("cause", n.Cause)
	add("type", n.Descriptor.Type)
	add("version", n.Descriptor.Version)
	add("description", n.Descriptor.Description)
	add("placement", n.Placement)
	add("revision", n.Revision)
	add("progress", n.Progress)
	contacts("owner", n.Descriptor.Owners)
	contacts("maintainer", n.Descriptor.Maintainers)
	for _, link := range n.Descriptor.Links {
		add("link", link.Description, link.URL)
	}
	for _, info := range n.Info {
		add("info", info.Name, "=", info.Value)
	}
	for _, condition := range n.Conditions {
		add("condition", condition)
	}
	return lines
}
