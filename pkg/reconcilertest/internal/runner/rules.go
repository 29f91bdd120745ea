package runner

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/expect"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// rules checks the end of a run.
type rules struct {
	*env
	scheduler *scheduler
	processes *processes
	editor    *cluster.Editor
}

func (r rules) checkSettled() {
	problems := slices.Concat(r.processes.blocked(), r.processes.unhealthy())
	for _, k := range r.processes.keys() {
		if k.Last.Backoff {
			problems = append(problems, fmt.Sprintf("%s is still being retried: %v", k.key(), k.Last.Err))
		}
	}
	for _, problem := range problems {
		switch {
		case r.plan.expectsError(problem):
		case r.schedule.Clean():
			r.findings.Addf(trace.Settles, "%s\nIf the row is to end so, expect it with reconcilertest.Error.", problem)
		default:
			r.findings.Addf(trace.Settles, "%s", problem)
		}
	}
}

func (r rules) checkFinalizers() {
	keys := r.processes.keys()
	for id, obj := range r.clusters.Objects {
		if obj.GetDeletionTimestamp() == nil || r.wants(id) {
			continue
		}
		reconciled, pending := false, false
		for _, k := range keys {
			if id.Cluster == "" && k.Key == (loop.Key{Namespace: id.Namespace, Name: id.Name}) {
				reconciled = true
				pending = pending || !k.Next.IsZero() || k.Last.Err != nil && r.plan.expectsError(k.Last.Err.Error())
			}
		}
		// A finalizer that the row put on an object that nobody reconciles is the row's to remove.
		stuck := slices.DeleteFunc(obj.GetFinalizers(), func(name string) bool {
			return r.editor.GaveFinalizer(name) && !reconciled || name == metav1.FinalizerDeleteDependents || obj.GetKind() == objects.CRDKind.Kind
		})
		if len(stuck) == 0 || pending {
			continue
		}
		hint := ""
		if r.schedule.Clean() {
			hint = "\nIf the row is to end so, list the object in Want."
		}
		r.findings.Addf(trace.FinalizersReleased, "%s stays terminating: nothing is going to remove its finalizer %s.%s", id, strings.Join(stuck, ", "), hint)
	}
}

// wants reports whether the row expects an object to exist at its end.
func (r rules) wants(id objects.ID) bool {
	return slices.ContainsFunc(r.plan.wanted(), func(d document) bool { return r.editor.Place(d).ID() == id })
}

// checkVacuous fails a row whose failure never happened, or that expects an absence in a cluster to which nothing
// leads. It is for the end of a run, since a cluster may first be reached after the step that expects the absence.
func (r rules) checkVacuous(m expect.Matcher) {
	for _, f := range r.scheduler.injector.unused() {
		r.findings.Addf(trace.Unmet, "the row fails %s, but there was no such request", f)
	}
	for _, s := range slices.Concat(r.plan.steps(), r.plan.invariants) {
		for _, d := range s.Docs {
			if s.Verb == VerbAbsent && d.Cluster != "" && !m.Reachable(d.Cluster, r.plan.documents()) {
				r.findings.Addf(trace.Unmet, "the row has no Kubeconfig for the cluster %q and no object in it, so the absence of %s proves nothing", d.Cluster, d)
			}
		}
	}
}
