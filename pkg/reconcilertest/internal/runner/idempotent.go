package runner

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// pass is what one more reconcile of every key did.
type pass struct {
	// writes holds those that were accepted.
	writes []trace.Request
	// changed is set if they changed an object outside its ignored fields, or were calls to an outside system.
	changed bool
}

func (r rules) reconcileAll() (p pass) {
	// A second later a timestamp reads differently, but a requeue must not fire.
	if !r.isReal() {
		time.Sleep(r.scheduler.nextTimer(time.Second+1, loop.Requeue) - 1)
	}
	from, before := r.trace.Mark(), r.stored()
	r.processes.resync()
	r.scheduler.reconcileQueued()
	for _, q := range r.trace.Requests(from) {
		if q.Write && q.Accepted {
			p.writes = append(p.writes, q)
			p.changed = p.changed || q.Call != "" || q.Verb == "create"
		}
	}
	p.changed = p.changed || len(p.writes) > 0 && !maps.EqualFunc(before, r.stored(), r.plan.Ignored.Same)
	return p
}

func (r rules) stored() map[objects.ID]*object {
	stored := maps.Collect(r.clusters.Objects)
	maps.DeleteFunc(stored, func(id objects.ID, _ *object) bool { return r.clusters.Incidental(id) })
	return stored
}

// checkIdempotent reconciles every key once more. It returns advice for what is wasteful, but usual in other frameworks.
func (r rules) checkIdempotent() (advice string) {
	from, requeues := r.trace.Mark(), r.scheduler.requeues()
	r.trace.Tellf("every key is reconciled once more")
	first := r.reconcileAll()
	if len(first.writes) == 0 {
		r.trace.Untell(from)
		return ""
	}
	text := "after all had settled, one more reconcile wrote:\n" + trace.Indent(trace.Abridge(trace.Writes(first.writes))...)
	if first.changed {
		r.findings.Addf(trace.Idempotent, "%s%s", text, r.explainChange(first, requeues))
		return ""
	}
	text += "\nThat changed nothing, and costs a request on every resync: compare before writing."
	if slices.ContainsFunc(first.writes, func(q trace.Request) bool { return q.Pruned }) {
		text += "\nThe object has a field that the CRD lacks. The server drops it, so it differs every time."
	}
	if slices.ContainsFunc(first.writes, func(q trace.Request) bool { return q.Reconcile == nil || !q.Reconcile.Adapted }) {
		r.findings.Addf(trace.Idempotent, "%s", text)
		return ""
	}
	return text
}

// explainChange reconciles yet again, to tell a write that always comes from one that was overdue.
func (r rules) explainChange(first pass, requeues []Requeue) string {
	text := ""
	if slices.ContainsFunc(first.writes, func(q trace.Request) bool { return q.Call == "" }) {
		text = lastChange(r.clusters.Home())
	}
	from := r.trace.Mark()
	defer r.trace.Untell(from)
	r.scheduler.settle(nil)
	if r.reconcileAll().changed {
		return text + "\nIt does so on every reconcile: compare before writing, and keep what is generated or timed."
	}
	for _, requeue := range requeues {
		if by := first.writes[0].Reconcile; by != nil && requeue.key == (key{by.Controller, by.Key}) {
			return text + fmt.Sprintf("\nThis was waiting for a requeue. End the row with Advance(%v), or watch what the key waits for.", requeue.after)
		}
	}
	return text + "\nThis was overdue: a watch is missing, a predicate dropped the event, or the write depends on the clock,\n" +
		"which stood still until this reconcile."
}

// lastChange shows what the controllers last did to an object of a cluster, if that was to change it.
func lastChange(c *cluster.Cluster) string {
	server := c.Server
	if server == nil {
		return ""
	}
	for _, change := range slices.Backward(server.Changes(0)) {
		if change.Client != cluster.ControllersClient || change.Resource.Resource == "events" {
			continue
		}
		if change.Before == nil || change.After == nil {
			break
		}
		sides := []*object{change.Before.DeepCopy(), change.After.DeepCopy()}
		for _, obj := range sides {
			obj.SetManagedFields(nil)
			obj.SetResourceVersion("")
		}
		return fmt.Sprintf("\nThe last change to %s (-before +after):\n%s", c.ID(change.After), compare.Objects(sides[0].Object, sides[1].Object))
	}
	return ""
}
