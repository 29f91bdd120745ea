package loop

import (
	"hash/maphash"
	"slices"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// A key is in a hot loop when hotRuns reconciles within hotWindow all write the same object, with nothing new to say.
const (
	hotRuns   = 20
	hotWindow = 10 * time.Second
)

// rewrites follows the objects that each of a key's latest reconciles has written.
type rewrites struct {
	// targets are hashes, since every key keeps them for good.
	targets []uint64
	runs    int
	since   time.Time
	flagged bool
	// generation is that of the key's object at its last reconcile.
	generation int64
}

var targetSeed = maphash.MakeSeed()

func hashOf(w kube.Write) uint64 { return maphash.Comparable(targetSeed, w.Target) }

func (l *Loop) checkRewrites(run *Run) {
	r := &run.entry.rewrites
	edited := false
	if run.Subject != nil {
		generation := run.Subject.Object().GetGeneration()
		edited, r.generation = generation != r.generation, generation
	}
	if len(run.writes) == 0 {
		return // In a fight with another writer, every second reconcile finds its own write and has nothing to do.
	}
	written := make(map[uint64]bool, len(run.writes))
	for _, w := range run.writes {
		written[hashOf(w)] = w.Effect != kube.Unknown
	}
	// A reconcile that follows an edit, or a change to some other object, has news to write however often that comes.
	trigger := run.entry.current.trigger
	news := edited || trigger.Reason == Dependency && !slices.ContainsFunc(run.writes, func(w kube.Write) bool {
		return w.UID == trigger.UID || trigger.Leaving && w.Name == trigger.Name && w.Subresource == ""
	})
	r.targets = slices.DeleteFunc(r.targets, func(t uint64) bool { return news || !written[t] })
	if len(r.targets) == 0 {
		for _, w := range run.writes {
			r.targets = append(r.targets, hashOf(w))
		}
		r.runs, r.flagged = 0, r.flagged && run.started.Sub(r.since) < remindAfter
	}
	if r.runs == 0 || run.started.Sub(r.since) > hotWindow {
		r.runs, r.since = 0, run.started
	}
	if r.runs++; r.runs < hotRuns || r.flagged {
		return
	}
	r.flagged = true
	t := run.writes[slices.IndexFunc(run.writes, func(w kube.Write) bool { return hashOf(w) == r.targets[0] })]
	l.metrics.HotLoop()
	l.env.Logger.Warn("A key keeps rewriting the same object: what it writes differs every time, or another writer undoes it",
		zap.Stringer("key", run.entry.key), zap.Stringer("resource", t.Resource.GroupResource()),
		zap.Stringer("object", cache.NewObjectName(t.Namespace, t.Name)), zap.String("subresource", t.Subresource))
}
