package children

import (
	"context"
	"fmt"
	"maps"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/apply"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/inventory"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// A Job runs once for each spec, although a TTL or a person may remove it once it has finished. So the inventory records
// its result, and a Job whose result is recorded is not created again. A failed Job with no TTL is the exception:
// deleting that is how people retry it.

// jobItem is how far a listed Job has come with its desired spec.
type jobItem struct {
	inventory.Job
	// known is false if the live Job has another spec, so that the inventory keeps what it has.
	known bool
}

func (j *jobItem) finished(live kube.Object) bool {
	return j.State == inventory.JobComplete || j.State == inventory.JobFailed || j.State == inventory.JobStarted && live == nil
}

// jobMemory lets a reconcile learn the result of a Job that finished and was removed since the last one.
type jobMemory struct {
	listed bool
	// last is the Job as it was last seen, and removed is set once it has left the cache.
	last    kube.Object
	removed bool
	// spec is the sum for a desired object, and runs is whether the live one with the digest runsAt does that.
	desired apply.Fingerprint
	spec    string
	runs    bool
	runsAt  string
}

func (o *owners) observeJob(e caches.Event) {
	job := e.Object()
	id := ownership.ID{Kind: ownership.Job, Namespace: job.GetNamespace(), Name: job.GetName()}
	if tag, ok := ownership.TagOf(id, job); ok {
		o.remember(tag.UID, childKey{tag.Set, tag.Cluster, id}, func(m *memory) {
			if m.job.listed {
				m.job.last, m.job.removed, m.absent = job, e.New == nil, false
			}
		})
	}
}

// findJob works out a listed Job's state, and gives one that must not be created again its outcome.
func (l *listing) findJob(it *item) {
	desired := apply.FingerprintOf(&l.Scope, &it.Desired, nil)
	m := l.recall(it.ID).job
	if m.desired != desired || desired == 0 {
		spec, err := apply.JobSpec(&l.Scope, &it.Desired)
		if err != nil {
			return // Its apply reports that.
		}
		m.desired, m.spec, m.runsAt = desired, spec, ""
	}
	it.job = jobItem{Job: inventory.Job{Spec: m.spec}}
	if recorded := l.entry.Jobs[it.Key()]; recorded.Spec == m.spec {
		it.job = jobItem{recorded, true}
	}
	seen := it.live
	if seen == nil && m.removed {
		seen = m.last
	}
	if seen != nil {
		if at := string(seen.GetUID()) + seen.GetAnnotations()[ownership.DigestAnnotation]; at != m.runsAt {
			m.runs, m.runsAt = apply.RunsSpec(&l.Scope, &it.Desired, seen), at
		}
		if m.runs {
			it.job.State, it.job.known = jobState(it, seen), true
		} else if it.live != nil {
			it.job.State, it.job.known = "", false
		}
		// It was deleted before it finished.
		if it.job.State == inventory.JobStarted && m.runs && (it.live == nil || ownership.Terminating(it.live)) {
			it.job.State = ""
		}
	}
	if it.ended != "" && it.live == nil {
		it.job.State, it.job.known = it.ended, true
	}
	// The cache drops an object before it tells of its last state. That is waited for once.
	unheard := it.live == nil && m.last != nil && !m.removed
	l.remember(it.ID, func(now *memory) {
		job := &now.job
		job.listed, job.desired, job.spec, job.runs, job.runsAt = true, m.desired, m.spec, m.runs, m.runsAt
		if job.last == nil || unheard && !job.removed {
			job.last = it.live
		}
	})
	finished := it.job.finished(it.live)
	it.Recorded = finished
	switch {
	case it.held:
	case unheard && (!finished || it.job.State == inventory.JobStarted):
		it.job = jobItem{}
		it.fail(fmt.Errorf("waiting to learn how it ended: %w", kube.ErrStale))
	case finished && (it.live == nil || ownership.Terminating(it.live)):
		it.live, it.outcome = nil, Unchanged
	}
}

func jobState(it *item, live kube.Object) inventory.JobState {
	expires := apply.HasTTL(it.Object) || apply.HasTTL(live)
	// One that does not fit its type has no result.
	converted, _ := apply.Convert(live, &batchv1.Job{}, it.Version)
	if job, ok := converted.(*batchv1.Job); ok {
		for _, c := range job.Status.Conditions {
			switch {
			case c.Status != corev1.ConditionTrue:
			case c.Type == batchv1.JobComplete:
				return inventory.JobComplete
			case c.Type == batchv1.JobFailed && expires:
				return inventory.JobFailed
			}
		}
	}
	if expires {
		return inventory.JobStarted
	}
	return ""
}

// checkRemovedJob asks once whether a Job that has left the cache, or whose result is unknown, has only lost its label.
func (s *syncer) checkRemovedJob(ctx context.Context, it *item) {
	if m := s.recall(it.ID); !m.job.removed && it.job.State != inventory.JobStarted || m.absent {
		return
	}
	switch obj, err := s.client.Get(ctx, it.Ref); {
	case err != nil:
		it.fail(err)
	case obj != nil && s.Owns(it.ID, obj) && !ownership.Terminating(obj):
		it.live, it.outcome = client.Trim(s.Controller, obj), ""
	default:
		s.remember(it.ID, func(m *memory) { m.absent = true })
	}
}

// jobRecords returns what the inventory should have of the listed and the held Jobs.
func (l *listing) jobRecords() (records map[string]inventory.Job) {
	if len(l.holds) > 0 {
		records = maps.Clone(l.entry.Jobs)
	}
	for _, it := range l.items {
		if it.Kind != ownership.Job {
			continue
		}
		record := l.entry.Jobs[it.Key()]
		// A held entry need not have the spec.
		if it.job.known && (!it.held || it.ended != "") {
			record = it.job.Job
		}
		if delete(records, it.Key()); record.State != "" {
			put(&records, it.Key(), record)
		}
	}
	return records
}

// recordJobs stores the states of the Jobs that were just written.
func (s *syncer) recordJobs(ctx context.Context) error {
	written := false
	for _, it := range s.items {
		if it.Kind == ownership.Job && it.err == nil && !it.recreating() && (it.outcome == Created || it.outcome == Updated || it.outcome == Replaced) {
			it.job.State, it.job.known, written = jobState(it, it.live), true, true
			s.remember(it.ID, func(m *memory) {
				if m.job.last == nil || m.job.last.GetUID() != it.live.GetUID() {
					m.job.last, m.job.removed = it.live, false
				}
			})
		}
	}
	if !written {
		return nil
	}
	return s.store(ctx, s.entry.Places, s.jobRecords())
}
