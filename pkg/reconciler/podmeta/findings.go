package podmeta

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

const reasonConflict = "MetadataConflict"

// findings counts what is found in a pod when it first appears, however often the pod is reconciled.
type findings struct {
	counters *counters
	seed     maphash.Seed

	mu sync.Mutex
	// seen holds digests of what each pod's last reconcile found.
	seen map[types.UID][]uint64
}

func newFindings(counters *counters) *findings {
	return &findings{counters: counters, seed: maphash.MakeSeed(), seen: map[types.UID][]uint64{}}
}

func (f *findings) report(ctx context.Context, pod types.UID, plan podmeta.Plan) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var found []uint64
	isNew := func(what ...string) bool {
		var finding [3]string
		copy(finding[:], what)
		digest := maphash.Comparable(f.seed, finding)
		found = append(found, digest)
		return !slices.Contains(f.seen[pod], digest)
	}
	for _, v := range plan.Values {
		if v.Legacy && isNew("legacy", v.Rule, v.Source.Key) {
			f.counters.addLegacy(ctx, v)
		}
		// Filling a key in can change which source wins, and that must not pass for a second conflict.
		v.Source = podmeta.Source{}
		if message := v.ConflictMessage(); message != "" {
			reconciler.Warningf(ctx, reasonConflict, "%s", message)
			if isNew("conflict", message) {
				f.counters.addConflict(ctx, v)
			}
		}
	}
	for _, w := range plan.Withheld {
		if !lacksSelector(w) && isNew(string(w.Reason), w.Rule, w.Key.String()) {
			f.counters.addWithheld(ctx, w)
		}
	}
	if f.seen[pod] = found; found == nil {
		delete(f.seen, pod)
	}
}

func (f *findings) forget(pod types.UID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.seen, pod)
}
