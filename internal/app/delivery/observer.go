package delivery

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/internal/app/rollout"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Observer turns rendered components and their live children into the input of [plan.Make].
type Observer struct {
	Renderer   render.Renderer
	Components []render.Component
	// Applied and Successor are as in [plan.State].
	Applied   bool
	Successor *plan.Successor
	// Previous renders the revision that the leftovers are of. It is called only if there is something to prune.
	Previous func() ([]render.Component, error)
	// FinishedJobs are from the cluster's status.
	FinishedJobs []v1alpha1.FinishedJob

	phases phases
	// provisional retains whatever holds data, since a rollout may yet need it.
	provisional bool
	// asItIs judges an object's health even if it is not up to date.
	asItIs bool
	// verdicts are by component and the versions of its objects.
	verdicts map[verdictKey][]render.Verdict
	// secrets is nil until a message needs them blanked.
	secrets []string
}

// Entries lists the components' objects for a set of children.
func (o *Observer) Entries() (entries []reconciler.Object) {
	for _, c := range o.Components {
		for _, obj := range c.Objects {
			var entry reconciler.Object = obj.Manifest
			if isJob(obj.Manifest) {
				entry = children.Replaceable(entry)
			}
			if job := o.finished(obj.Manifest); job != nil {
				// A backup keeps the inventory, and not the status.
				entry = children.Finished(entry, job.Failed)
			}
			entries = append(entries, entry)
		}
	}
	return entries
}

// State describes what a set returned for the entries. Its error is one that a retry may fix.
func (o *Observer) State(ctx context.Context, live children.Live) (plan.State, error) {
	state := plan.State{Applied: o.Applied, Successor: o.Successor}
	var errs []error
	awaited := sets.New[string]()
	for _, c := range o.Components {
		awaited.Insert(c.DependsOn...)
	}
	for _, rendered := range o.Components {
		c := &plan.Component{Component: rendered, Objects: make([]*plan.Object, len(rendered.Objects))}
		for i, obj := range rendered.Objects {
			c.Objects[i], live = o.listed(obj, live[0], awaited.Has(rendered.Request.Name)), live[1:]
		}
		state.Components = append(state.Components, c)
		errs = append(errs, o.judge(ctx, c))
	}
	for _, child := range live {
		leftover := objectOf(child, false)
		// With no annotations, it is retained for its kind alone.
		leftover.Live, leftover.Retained = identityOf(child), child.Outcome == children.Retained || o.provisional && children.IsRetained(identityOf(child))
		if child.Object != nil {
			content := plan.Unstructured(child.Object, child.Kind)
			leftover.Live, leftover.Retained = content, leftover.Retained || children.IsRetained(content)
		}
		state.Leftovers = append(state.Leftovers, leftover)
	}
	if o.Previous != nil && slices.ContainsFunc(state.Leftovers, func(l *plan.Object) bool { return !l.Retained }) {
		// If it does not render, every component counts as new.
		var err error
		if state.Previous, err = o.Previous(); pending(err) {
			errs = append(errs, err)
		}
	}
	return state, errors.Join(errs...)
}

func (o *Observer) listed(rendered render.Object, child children.Child, awaited bool) *plan.Object {
	obj := objectOf(child, awaited)
	obj.Object, obj.UpToDate = rendered, child.Settled || child.Outcome == children.Contested
	switch job := o.finished(rendered.Manifest); {
	case job != nil && job.Failed:
		obj.Done, obj.Health = true, health.Result{Status: health.Failed, Message: "Job failed, and runs again when its spec changes"}
	case job != nil:
		obj.Done, obj.Health = true, health.Result{Status: health.Ready}
	case !o.asItIs && !obj.UpToDate && obj.Health.Ready():
		obj.Health = health.Result{Status: health.InProgress, Message: "not applied yet"}
	}
	return obj
}

// statusPatience is how long a dependsOn waits for the first status of a kind that declares one. That is as long as a
// Deployment's progress deadline, and ends only because nothing tells the kinds that never get a status from the rest.
const statusPatience = 10 * time.Minute

// objectOf judges a child. awaited is set if a dependsOn names its component.
func objectOf(child children.Child, awaited bool) *plan.Object {
	obj := &plan.Object{Ref: refOf(child), Live: child.Object}
	switch {
	case errors.Is(child.Err, errConcealed):
		obj.Health = health.Result{Status: health.Unknown, Message: child.Err.Error()}
	case failed(child):
		obj.Health = health.Result{Status: health.Failed, Message: membership.Clip(child.Err.Error())}
	case obj.Live == nil && !child.Finished:
		obj.Health = health.Result{Status: health.InProgress, Message: "it does not exist"}
	case obj.Live != nil && rollout.IsRoute(obj.Ref.GroupKind):
		// As in a rollout, only the gateways that report on it count.
		obj.Health = health.OfMetadata(obj.Live)
		if why := rollout.Broken(plan.Unstructured(obj.Live, child.Kind)); why != "" {
			obj.Health = health.Result{Status: health.InProgress, Message: membership.Clip(why)}
		}
	case awaited:
		if obj.Health = child.StatusWithin(statusPatience); !obj.Health.ReadyAt.IsZero() {
			obj.Health.Message += fmt.Sprintf(", for up to %.0f minutes; if its kind never gets one, remove the dependsOn", statusPatience.Minutes())
		}
	default:
		obj.Health = child.Status()
	}
	return obj
}

func failed(child children.Child) bool {
	return child.Err != nil && child.Outcome != children.Contested && children.Classify(child.Err).Failed()
}

func refOf(child children.Child) membership.Ref {
	return membership.Ref{GroupKind: child.Kind.GroupKind(), Namespace: child.Namespace, Name: child.Name}
}

func identityOf(child children.Child) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(child.Kind)
	u.SetNamespace(child.Namespace)
	u.SetName(child.Name)
	return u
}

func isJob(u *unstructured.Unstructured) bool {
	return u.GetKind() == "Job" && u.GetAPIVersion() == "batch/v1"
}

// finished returns the stored record of a Job that ran before its owner's inventory kept such records, or nil.
func (o *Observer) finished(manifest *unstructured.Unstructured) *v1alpha1.FinishedJob {
	if len(o.FinishedJobs) == 0 || !isJob(manifest) {
		return nil
	}
	spec, _ := manifest.Object["spec"].(map[string]any)
	spec = maps.Clone(spec)
	delete(spec, "ttlSecondsAfterFinished")
	// It came from JSON.
	text, _ := json.Marshal(spec)
	sum := sha256.Sum256(append([]byte(manifest.GetNamespace()+"/"+manifest.GetName()), text...))
	if i := slices.IndexFunc(o.FinishedJobs, func(j v1alpha1.FinishedJob) bool { return j.Digest == hex.EncodeToString(sum[:8]) }); i >= 0 {
		return &o.FinishedJobs[i]
	}
	return nil
}

// listedJobs returns the stored records that are still needed.
func (o *Observer) listedJobs() (records []v1alpha1.FinishedJob) {
	for _, c := range o.Components {
		for _, obj := range c.Objects {
			if job := o.finished(obj.Manifest); job != nil {
				records = append(records, *job)
			}
		}
	}
	return records
}
