package plan

import (
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/pkg/health"
)

// Successor is what has yet to take over from the leftovers.
type Successor struct {
	// Until completes "is kept until".
	Until string
	// Failed are those of its objects that have failed, perhaps because a leftover is in their way.
	Failed []membership.Ref
}

// RefOf names a manifest. Unlike an object's Ref, it has a namespace even if its kind needs none.
func RefOf(u *unstructured.Unstructured) membership.Ref {
	return membership.Ref{GroupKind: u.GroupVersionKind().GroupKind(), Namespace: u.GetNamespace(), Name: u.GetName()}
}

// successors returns the components that have an object which the previous revision lacks. A rename cannot be told from
// a removal and an addition, so every addition counts.
func (s State) successors() []*Component {
	previous := sets.New[membership.Ref]()
	for _, c := range s.Previous {
		for _, o := range c.Objects {
			previous.Insert(RefOf(o.Manifest))
		}
	}
	return slices.DeleteFunc(slices.Clone(s.Components), func(c *Component) bool {
		return c.Canary || c.Retiring || !slices.ContainsFunc(c.Objects, func(o *Object) bool { return !previous.Has(RefOf(o.Manifest)) })
	})
}

// handOver holds each Service that needs a leftover's node port or cluster IP, since the server would refuse it. It
// returns the leftovers that can make way now, as the rest of their successors is healthy.
func (s State) handOver(p Plan, successors []*Component) (yielding []*Object) {
	for i := range p {
		step := &p[i]
		if step.Action != Apply || !step.needsWrite() || !isService(step.Ref) {
			continue
		}
		for _, old := range s.Leftovers {
			if what := contended(old, step.Object); what != "" && !old.Retained {
				step.Action, yielding = Hold, append(yielding, old)
				step.Wait = waitf(ReasonMoving, "%s takes %s from %s once the other new objects are healthy", step.Ref, what, old.Ref)
			}
		}
	}
	for _, step := range p {
		if step.Action == Apply && !step.Health.Ready() && slices.ContainsFunc(successors, func(c *Component) bool { return slices.Contains(c.Objects, step.Object) }) {
			return nil
		}
	}
	return yielding
}

// awaitSuccessors returns nil once they are healthy. Otherwise it names the leftover that is most likely in their way.
func (s State) awaitSuccessors(successors []*Component) *Wait {
	var successor Successor
	var unready []*Object
	if i := slices.IndexFunc(successors, func(c *Component) bool { return !c.Health.Ready() }); i >= 0 {
		c := successors[i]
		successor.Until = fmt.Sprintf("component %q is healthy: %s", c.Request.Name, c.Health.Message)
		unready = slices.DeleteFunc(slices.Clone(c.Objects), func(o *Object) bool { return o.Health.Ready() })
		for _, o := range unready {
			if o.Health.Status == health.Failed {
				successor.Failed = append(successor.Failed, o.Ref)
			}
		}
	} else if s.Successor != nil {
		successor = *s.Successor
	}
	kept := slices.DeleteFunc(slices.Clone(s.Leftovers), func(o *Object) bool { return o.Retained || terminating(o) })
	if successor.Until == "" || len(kept) == 0 {
		return nil
	}
	obstacle := func(old *Object, why string) *Wait {
		wait := waitf(ReasonMoving, "%s is kept until %s", old.Ref, successor.Until)
		wait.Obstacle = fmt.Sprintf("%s %s: %s", old.Ref, why, deleteCommand(old.Ref))
		return wait
	}
	for _, old := range kept {
		if slices.Contains(successor.Failed, old.Ref) {
			return obstacle(old, "has the name that its successor needs")
		}
		for _, o := range unready {
			if what := contended(old, o); what != "" {
				return obstacle(old, fmt.Sprintf("uses %s; if %s cannot share that", what, o.Ref))
			}
		}
	}
	for _, old := range kept {
		if slices.ContainsFunc(successor.Failed, func(r membership.Ref) bool { return r.GroupKind == old.Ref.GroupKind }) {
			return obstacle(old, "may be in its successor's way")
		}
	}
	return waitf(ReasonMoving, "%s is kept until %s", kept[0].Ref, successor.Until)
}

func deleteCommand(r membership.Ref) string {
	command := "kubectl delete " + strings.ToLower(r.GroupKind.String()) + " " + shellescape.Quote(r.Name)
	if r.Namespace != "" {
		command += " -n " + r.Namespace
	}
	return command
}

func isService(r membership.Ref) bool { return r.Group == "" && r.Kind == "Service" }

// contended returns something that a leftover holds and a listed object asks for, or nothing.
func contended(old, o *Object) string {
	held := exclusive(old.Ref, old.Content())
	for _, what := range exclusive(o.Ref, o.Manifest) {
		if slices.Contains(held, what) {
			return what
		}
	}
	return ""
}

// exclusive lists what an object uses that a second one may be unable to.
func exclusive(r membership.Ref, u *unstructured.Unstructured) (all []string) {
	add := func(prefix string, path ...string) {
		for _, value := range valuesAt(u.Object["spec"], path) {
			if value != "" && value != "0" && value != "None" {
				all = append(all, prefix+value)
			}
		}
	}
	if isService(r) {
		add("node port ", "ports", "nodePort")
		add("node port ", "healthCheckNodePort")
		add("cluster IP ", "clusterIP")
		return all
	}
	add("the host ", "rules", "host")
	add("host port ", "template", "spec", "containers", "ports", "hostPort")
	add("the claim "+r.Namespace+"/", "template", "spec", "volumes", "persistentVolumeClaim", "claimName")
	return all
}

// valuesAt returns the scalars at a path, going through every item of each list on the way.
func valuesAt(value any, path []string) (all []string) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			all = append(all, valuesAt(item, path)...)
		}
	case map[string]any:
		if len(path) > 0 {
			return valuesAt(v[path[0]], path[1:])
		}
	case string, int64, float64:
		if len(path) == 0 {
			return []string{fmt.Sprint(v)}
		}
	}
	return all
}
