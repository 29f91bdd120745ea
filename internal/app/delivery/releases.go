package delivery

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/internal/app/release"
	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// phases puts the hooks of one cluster's charts before and after a sync. The zero value has no charts.
type phases struct {
	// rendered are the releases of the cluster's snapshots, and delivered those among them whose hooks run.
	rendered, delivered []*release.Release
	// departing are stored and no longer rendered. removable are those whose pre-delete hooks are done.
	departing, removable []*release.Release

	// blocked is what keeps a release's objects from being applied, and leaving what keeps an instance's leftovers.
	blocked map[*release.Release]*release.Wait
	leaving map[string]*plan.Wait
	// problem is about a hook that holds objects, and lingering about one that follows them.
	problem, lingering *Problem
	err                error
}

func (r *pass) site(c cluster) *release.Site {
	return r.releases.Site(release.OwnerOf(r.Owner), r.account, c.name, c.remote)
}

// role is what a snapshot is to a cluster's releases.
type role struct {
	// deliver stores the generated values, and hooks runs the hooks.
	deliver, hooks bool
	// canary is set for the snapshot of a canary that is not promoted, and hasCanary for that of its primary.
	canary, hasCanary bool
}

// primaryOf returns nil for a chart that only the canary has, which is therefore installed.
func (p *phases) primaryOf(c *render.Component, role role) *release.Release {
	if i := slices.IndexFunc(p.delivered, releasing(c)); role.canary && i >= 0 {
		return p.delivered[i]
	}
	return nil
}

func releasing(c *render.Component) func(*release.Release) bool {
	return func(r *release.Release) bool { return r.Runs(c) }
}

func (p *phases) add(r *release.Release, hooks bool) {
	p.rendered = append(p.rendered, r)
	if hooks {
		p.delivered = append(p.delivered, r)
	}
}

func (p *phases) findDeparting(ctx context.Context, site *release.Site) (err error) {
	p.departing, err = site.Departing(ctx, p.rendered)
	return err
}

func (p *phases) empty() bool { return len(p.rendered)+len(p.departing) == 0 }

// each yields the delivered releases with their components, in the order of those. A canary comes after its primary.
func (p *phases) each(state plan.State) iter.Seq2[*plan.Component, *release.Release] {
	return func(yield func(*plan.Component, *release.Release) bool) {
		left := slices.Clone(p.delivered)
		for _, c := range state.Components {
			if i := slices.IndexFunc(left, releasing(&c.Component)); i >= 0 && !c.Retiring {
				if !yield(c, left[i]) {
					return
				}
				left = slices.Delete(left, i, i+1)
			}
		}
	}
}

// before runs what precedes the sync, and marks in the state what has to wait.
func (p *phases) before(ctx context.Context, state plan.State) {
	p.blocked, p.leaving = map[*release.Release]*release.Wait{}, map[string]*plan.Wait{}
	for c, r := range p.each(state) {
		if wait := state.AwaitsDependencies(c); wait != nil && r.Preparing() {
			p.blocked[r] = &release.Wait{Reason: wait.Reason, Message: wait.Message}
		} else {
			wait, err := r.Prepare(ctx)
			p.blocked[r] = p.note(&p.problem, "component "+strconv.Quote(c.Request.Name), wait, err)
		}
		p.markComponent(c, r)
	}
	if len(p.departing) == 0 {
		return
	}
	steps := plan.Make(state)
	var leftovers []metav1.Object
	for _, o := range state.Leftovers {
		leftovers = append(leftovers, o.Live)
	}
	for _, r := range p.departing {
		own := slices.DeleteFunc(slices.Clone(steps), func(s plan.Step) bool { return s.Manifest != nil || !isOf(r, s.Object) })
		if len(own) > 0 && !slices.ContainsFunc(own, func(s plan.Step) bool { return s.Action == plan.Prune }) {
			continue
		}
		wait, err := r.BeforeRemoval(ctx, leftovers)
		if wait = p.note(&p.problem, "removing "+r.Instance(), wait, err); wait != nil {
			p.leaving[r.Instance()] = &plan.Wait{Reason: wait.Reason, Message: wait.Message}
		} else {
			p.removable = append(p.removable, r)
		}
	}
	p.markLeftovers(state)
}

// after runs what follows the sync, and marks its state as before did the last. complete is whether that has every leftover.
func (p *phases) after(ctx context.Context, state plan.State, complete bool) {
	for c, r := range p.each(state) {
		if p.blocked[r] != nil || c.NeedsWrite() || !r.Finishing() {
			p.markComponent(c, r)
			continue
		}
		wait, err := r.Finish(ctx)
		if wait = p.note(&p.lingering, "component "+strconv.Quote(c.Request.Name), wait, err); wait != nil {
			c.Health, c.HasHooksLeft = healthOf(wait), true
		} else {
			// Its dependents can go on.
			p.err = errors.Join(p.err, reconciler.RequeueAfter(time.Second))
		}
	}
	p.markLeftovers(state)
	for _, r := range p.removable {
		if complete && !slices.ContainsFunc(state.Leftovers, func(o *plan.Object) bool { return isOf(r, o) }) {
			wait, err := r.AfterRemoval(ctx)
			p.note(&p.lingering, "removing "+r.Instance(), wait, err)
		}
	}
}

// isOf reports whether a leftover is a release's, and is to be deleted.
func isOf(r *release.Release, o *plan.Object) bool {
	return !o.Retained && o.Live.GetLabels()[render.LabelComponent] == r.Instance()
}

func (p *phases) markComponent(c *plan.Component, r *release.Release) {
	c.HasHooksLeft = p.blocked[r] != nil || r.Pending() != nil
	if wait := p.blocked[r]; wait != nil {
		c.Blocked, c.Health = &plan.Wait{Reason: wait.Reason, Message: wait.Message}, healthOf(wait)
	} else if wait := r.Pending(); wait != nil && c.Health.Ready() {
		c.Health = healthOf(wait)
	}
}

func (p *phases) markLeftovers(state plan.State) {
	for _, o := range state.Leftovers {
		o.Blocked = p.leaving[o.Live.GetLabels()[render.LabelComponent]]
	}
}

func healthOf(wait *release.Wait) health.Result {
	if wait.Failed {
		return health.Result{Status: health.Failed, Message: membership.Clip(wait.Message)}
	}
	return health.Result{Status: health.InProgress, Message: membership.Clip(wait.Message)}
}

// note records how a phase ended, and returns nil if it is done.
func (p *phases) note(into **Problem, subject string, wait *release.Wait, err error) *release.Wait {
	if fault := problemOf(err); fault != nil {
		wait, err = &release.Wait{Reason: fault.reason, Message: fault.message, Failed: true}, nil
	} else if err != nil {
		wait = &release.Wait{Reason: release.ReasonWaitingForHook, Message: targets.Brief(err.Error())}
	}
	if wait == nil {
		return nil
	}
	wait.Message = subject + ": " + wait.Message
	problem := waitf(wait.Reason, "%s", wait.Message)
	if wait.Failed {
		problem.severity = fault
	}
	if wait.Retry > 0 {
		err = reconciler.RequeueAfter(wait.Retry)
	}
	*into, p.err = worse(*into, problem), errors.Join(p.err, err)
	return wait
}

// describe adds the hooks to a cluster's result.
func (p *phases) describe(out *result) {
	out.problem, out.lingering, out.err = worse(p.problem, out.problem), worse(p.lingering, out.lingering), errors.Join(out.err, p.err)
	if out.problem != nil {
		// What waits for a hook that has failed is not the news.
		out.problem = worse(out.problem, p.lingering)
	}
	if p.problem != nil && p.problem.severity == fault {
		out.Status, out.Message = v1alpha1.MemberFailed, membership.Clip(p.problem.message)
	}
}
