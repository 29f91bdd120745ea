// Package plan decides what happens to each object of an Application or a binding in one cluster: it is applied, held,
// pruned or retained. The controllers execute the plan, and `trimtab diff` prints it.
//
//   - [Make] is pure, and changes no argument.
//   - A component is written only while those that it depends on are up to date and healthy.
//   - An object that has left the spec is pruned only once nothing is held, its successors are healthy, and what
//     depended on it has gone.
package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/health"
)

// State is what a cluster should hold, and what it holds.
type State struct {
	// Components come each after those that it depends on.
	Components []*Component
	// Leftovers are the owner's objects that no component lists.
	Leftovers []*Object
	// Previous is the last revision that was applied in full. A component with an object that it lacks is a successor of
	// the leftovers, so without it every component is.
	Previous []render.Component
	// Applied is set if Components are that revision, so that a write to objects that all exist only repairs drift.
	Applied bool
	// Successor is set while something other than Components has yet to take over from the leftovers.
	Successor *Successor
}

// Component is a rendered component and its health. It is healthy only if it is also up to date.
type Component struct {
	render.Component
	Objects []*Object
	Health  health.Result
	// Blocked is set while a phase that precedes the component's objects, such as a chart's hooks, is unfinished.
	Blocked *Wait
	// HasHooksLeft makes its health count even if it has no objects.
	HasHooksLeft bool
}

// Object is a rendered object or a leftover, which has no Manifest.
type Object struct {
	render.Object
	Ref membership.Ref
	// Live is nil if the object does not exist. A leftover's is unstructured.
	Live   metav1.Object
	Health health.Result
	// UpToDate is set if applying the object would change nothing.
	UpToDate bool
	// Done is set for an object that has run to its end, and must not be written again even if it has gone.
	Done bool
	// Retained is set for a leftover that holds data or is protected.
	Retained bool
	// Blocked is set for a leftover while a phase that precedes its removal is unfinished.
	Blocked *Wait
}

// Content is Live as JSON values, or nil. It is costly for an object of a built-in Go type.
func (o *Object) Content() *unstructured.Unstructured {
	if u, ok := o.Live.(*unstructured.Unstructured); ok || o.Live == nil {
		return u
	}
	return Unstructured(o.Live, o.Manifest.GroupVersionKind())
}

// Unstructured converts an object of a built-in Go type, which always works.
func Unstructured(obj metav1.Object, kind schema.GroupVersionKind) *unstructured.Unstructured {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return u
	}
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(kind)
	return u
}

func (o *Object) needsWrite() bool { return !o.UpToDate && !o.Done }

// NeedsWrite reports whether one of the component's objects is yet to be applied.
func (c *Component) NeedsWrite() bool {
	return !c.Retiring && slices.ContainsFunc(c.Objects, (*Object).needsWrite)
}

// Action is what happens to an object now.
type Action string

// The actions. Apply and Prune may find nothing left to do.
const (
	Apply  Action = "Apply"
	Hold   Action = "Hold"
	Prune  Action = "Prune"
	Retain Action = "Retain"
)

// Step is the decision about one object.
type Step struct {
	*Object
	Action Action
	// Wait is what the step waits for. It is nil if the object is applied, or held for as long as it is listed.
	Wait *Wait
}

// Wait is why a plan cannot be finished yet, as a condition's reason and message.
type Wait struct {
	Reason, Message string
	// Obstacle names a leftover that may be in the way of its successor, and the command that removes it.
	Obstacle string
}

func (w *Wait) String() string { return strings.TrimSuffix(w.Message+"; "+w.Obstacle, "; ") }

// The reasons of a [Wait].
const (
	ReasonDependencies = "WaitingForDependencies"
	ReasonMoving       = "Moving"
	ReasonDeleting     = "Deleting"
)

func waitf(reason, format string, args ...any) *Wait {
	return &Wait{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Plan has a step for each object of the components, in order, and then one for each leftover.
type Plan []Step

// Wait returns the first thing that the plan waits for, or nil.
func (p Plan) Wait() *Wait {
	if i := slices.IndexFunc(p, func(s Step) bool { return s.Wait != nil }); i >= 0 {
		return p[i].Wait
	}
	return nil
}

// Releases reports whether p applies or prunes an object that an earlier plan held.
func (p Plan) Releases(earlier Plan) bool {
	held := map[membership.Ref]bool{}
	for _, s := range earlier {
		if s.Action == Hold {
			held[s.Ref] = true
		}
	}
	return slices.ContainsFunc(p, func(s Step) bool { return s.Action != Hold && held[s.Ref] })
}

// Make plans the next sync.
func Make(s State) Plan {
	size := len(s.Leftovers)
	for _, c := range s.Components {
		size += len(c.Objects)
	}
	applies := make(Plan, 0, size)
	for _, c := range s.Components {
		wait := cmp.Or(s.awaitDependencies(c), c.Blocked)
		for _, o := range c.Objects {
			step := Step{Object: o, Action: Hold}
			if !c.Retiring && !o.Done {
				if step.Wait = wait; wait == nil {
					step.Action = Apply
				}
			}
			applies = append(applies, step)
		}
	}
	return s.withRemovals(applies)
}

// awaitDependencies returns nil if c may be written.
func (s State) awaitDependencies(c *Component) *Wait {
	missing := slices.ContainsFunc(c.Objects, func(o *Object) bool { return o.Live == nil && !o.Done })
	if !c.NeedsWrite() || s.Applied && !missing {
		return nil
	}
	return s.AwaitsDependencies(c)
}

// AwaitsDependencies returns nil if the components that c depends on are healthy.
func (s State) AwaitsDependencies(c *Component) *Wait {
	unready := s.unready(c)
	if len(unready) == 0 {
		return nil
	}
	names := make([]string, len(unready))
	for i, other := range unready {
		names[i] = other.Request.Name
	}
	return waitf(ReasonDependencies, "component %q waits for %s: %s", c.Request.Name, membership.Some(names, ", "), unready[0].Health.Message)
}

// unready returns the unhealthy components that c depends on. One with no objects stands for its own dependencies.
func (s State) unready(c *Component) (unready []*Component) {
	names := slices.Clone(c.DependsOn)
	for _, other := range slices.Backward(s.Components) {
		switch {
		case other.Canary != c.Canary || other.Retiring || !slices.Contains(names, other.Request.Name):
		case len(other.Objects) == 0 && !other.HasHooksLeft:
			names = append(names, other.DependsOn...)
		case !other.Health.Ready():
			unready = append(unready, other)
		}
	}
	slices.Reverse(unready)
	return unready
}
