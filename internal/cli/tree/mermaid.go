package tree

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/trimtab-dev/trimtab/pkg/health"
)

const mermaidClasses = `  classDef ready fill:#d9f2dd,stroke:#2e7d32,color:#000
  classDef unready fill:#fff3cd,stroke:#a07800,color:#000
  classDef failed fill:#f8d7da,stroke:#b02a37,color:#000
`

// Mermaid draws trees as one flowchart, with one box for each object. Text from
// the cluster appears only in quoted labels, and never as syntax.
func Mermaid(applications []Node) string {
	c := chart{ids: map[boxKey]int{}, drawn: map[int]bool{}}
	c.WriteString("flowchart LR\n")
	// An Application's own tree says more of it than its mention as a member.
	for i := range applications {
		c.box(&applications[i], "", 0)
	}
	for i := range applications {
		c.members(&applications[i], c.box(&applications[i], "", 0), "")
	}
	return c.String() + mermaidClasses
}

type chart struct {
	strings.Builder
	ids map[boxKey]int
	// drawn holds the Applications whose members have been drawn.
	drawn map[int]bool
}

// boxKey tells apart what has a name only within its parent, and objects of one name in different clusters.
type boxKey struct {
	identity
	parent int
}

func (c *chart) box(n *Node, parentNamespace string, parent int) int {
	key := boxKey{identity: n.identity()}
	if n.remote() || n.Group == "" && (n.Kind == componentKind || n.Kind == canaryKind || n.Kind == clusterKind) {
		key.parent = parent
	}
	if id, ok := c.ids[key]; ok {
		return id
	}
	id, class := len(c.ids), "unready"
	c.ids[key] = id
	switch n.Status {
	case health.Ready:
		class = "ready"
	case health.Failed:
		class = "failed"
	}
	label := mermaidText(n.title(parentNamespace))
	if about := strings.TrimSpace(n.Descriptor.Type + " " + n.Descriptor.Version); about != "" {
		label += "<br>" + mermaidText(about)
	}
	fmt.Fprintf(c, "  n%d[\"%s<br>%s\"]:::%s\n", id, label, mermaidText(n.verdict()), class)
	return id
}

func (c *chart) members(n *Node, id int, parentNamespace string) {
	branches, namespace := n.branches(), cmp.Or(n.Namespace, parentNamespace)
	if !c.drawn[id] && n.Collapsed == "" {
		c.drawn[id] = true
		for i := range branches {
			member := c.box(&branches[i], namespace, id)
			fmt.Fprintf(c, "  n%d --> n%d\n", id, member)
		}
		if n.Unlisted > 0 {
			fmt.Fprintf(c, "  n%d -.-> more%d[\"%s\"]\n", id, id, n.unlisted())
		}
	}
	for i := range branches {
		if len(branches[i].branches()) > 0 || branches[i].Unlisted > 0 {
			c.members(&branches[i], c.box(&branches[i], namespace, id), namespace)
		}
	}
}

// mermaidText writes all but plain words as Mermaid's numeric entities.
func mermaidText(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case !unicode.IsGraphic(r):
			out.WriteRune(unicode.ReplacementChar)
		case unicode.IsLetter(r), unicode.IsDigit(r), strings.ContainsRune(" ./-,()", r):
			out.WriteRune(r)
		default:
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	// Mermaid takes any line that holds "direction TB" for that statement, quoted or not.
	return strings.ReplaceAll(out.String(), "direction ", "direction#32;")
}
