package runner

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/internal/instruments"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// stepper runs one reconcile, and puts it into the trace.
type stepper struct {
	*env
	processes *processes
	views     *views

	report atomic.Pointer[loop.Report]
	// triggers holds the event that queued each key of an adapted controller, whose handlers do not say.
	triggers map[key]string
}

// noteDelivery credits an event with the keys that are newly queued.
func (s *stepper) noteDelivery(c *cluster.Cluster, d apiserver.Delivery) {
	for _, l := range s.processes.loops() {
		if !l.Adapted() || l.Depth() == 0 {
			continue
		}
		for _, status := range l.Keys() {
			if k := (key{l.Name(), status.Key}); status.State == loop.Queued && s.triggers[k] == "" {
				id := objects.ID{Cluster: c.Name, Kind: s.plan.Kinds.For(d.Watch.Resource.GroupResource()), Namespace: d.Namespace, Name: d.Name}
				s.triggers[k] = fmt.Sprintf("%s %s", id, strings.ToLower(string(d.Type)))
			}
		}
	}
}

// step calls take, and returns the report if that reconciled a key.
func (s *stepper) step(l *loop.Loop, take func() bool) *loop.Report {
	ps := s.processes
	ps.guard.check(ps.caches(), false)
	from, version := s.trace.Mark(), s.views.now()
	current := &reconciling{Reconcile: &trace.Reconcile{Phase: s.phase, Controller: l.Name(), Adapted: l.Adapted()}, process: ps.controllers}
	triggers := maps.Clone(s.triggers)
	s.report.Store(nil)
	returned := ps.pump.await(func() {
		if s.schedule.Clean() {
			current.goroutine = goroutineHeader()
		}
		ps.wire.current.Store(current)
		take()
	})
	ps.wire.current.Store(nil)
	if !returned {
		s.findings.Abortf(trace.Settles, "a reconcile of %s does not return, although its context has ended", l.Name())
	}
	report := s.report.Load()
	if report == nil {
		return nil
	}
	k, trigger := key{report.Controller, report.Key}, report.Trigger.String()
	if report.Trigger.Reason == loop.Enqueued {
		trigger = cmp.Or(triggers[k], trigger)
	}
	delete(s.triggers, k)
	current.Key = report.Key
	s.trace.TellAt(from, fmt.Sprintf("  %s is reconciled (%s)%s", k, trigger, s.judge(k, report)))
	s.views.noteReconcile(version, s.trace.Requests(from))
	ps.guard.adopt(ps.caches())
	return report
}

// judge records what a reconcile returned, and words it for the story.
func (s *stepper) judge(k key, report *loop.Report) string {
	if report.Again {
		s.trace.Add(trace.Requeues, RequeueText(report.After))
	}
	if s.processes.crashed() {
		return ""
	}
	if report.Result == instruments.Panic && !s.plan.expectsError(report.Err.Error()) {
		s.findings.Addf(trace.Panicked, "%s: %v\n%s", k, report.Err, panicStack(report.Stack()))
	}
	for _, text := range report.Flagged {
		// A reconcile that failed may have meant to write the change.
		if !report.Backoff {
			s.findings.Addf(trace.NothingDropped, "%s: %s", k, text)
		}
	}
	switch {
	case report.Result.Failed():
		s.trace.Add(trace.Errors, report.Err.Error())
		return fmt.Sprintf(": %s: %v", report.Result, report.Err)
	case report.Backoff:
		return fmt.Sprintf(": to be retried: %v", report.Err)
	case report.Again:
		return fmt.Sprintf(": requeue after %v", report.After)
	}
	return ""
}

// RequeueText is the line that a requeue adds to its stream.
func RequeueText(after time.Duration) string { return fmt.Sprintf("after %v.", after) }

var stackNoise = regexp.MustCompile(`(?m)\([^()]*\)$| \+0x[0-9a-f]+$| in goroutine \d+$`)

// panicStack returns the frames from a panic outwards, without the addresses that differ from run to run.
func panicStack(stack []byte) string {
	lines := strings.Split(strings.TrimSpace(stackNoise.ReplaceAllString(string(stack), "")), "\n")
	if at := slices.Index(lines, "panic"); at >= 0 {
		lines = lines[at+2:]
	}
	return strings.Join(lines, "\n")
}

// views collects the moments at which a stale view of the home cluster could mislead: before and after each step, and
// before each reconcile that deleted something.
type views struct {
	*env
	all []View
}

func (v *views) now() int64 { return v.clusters.Home().Version() }

func (v *views) add(version int64, name, words string) {
	if !slices.ContainsFunc(v.all, func(known View) bool { return known.version == version && known.Phase == v.phase }) {
		v.all = append(v.all, View{name, words, v.phase, version})
	}
}

func (v *views) noteReconcile(version int64, requests []trace.Request) {
	deletes := slices.DeleteFunc(slices.Clone(requests), func(q trace.Request) bool { return !q.Accepted || !strings.HasPrefix(q.Verb, "delete") })
	if len(deletes) > 0 {
		// Parallel deletes come in any order, and the view must have the same name in every run.
		q := slices.MinFunc(deletes, func(a, b trace.Request) int { return cmp.Compare(a.Name(), b.Name()) })
		v.add(version, q.Name(), fmt.Sprintf("just before %q", q))
	}
}
