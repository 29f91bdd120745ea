package placement

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// ledger counts the Placements on each Target. It adds the picks that the cache has yet to show, without which
// Placements that are created together would all find the same Target the emptiest.
type ledger struct {
	placements watch.Lister[*v1alpha1.Placement]

	mu     sync.Mutex
	unseen map[types.UID][]string
}

func newLedger(placements watch.Lister[*v1alpha1.Placement]) *ledger {
	l := &ledger{placements: placements, unseen: map[types.UID][]string{}}
	placements.OnChange(func(before, after *v1alpha1.Placement) {
		if before != nil && (after == nil || after.UID != before.UID || !slices.Equal(before.Status.Targets, after.Status.Targets)) {
			l.mu.Lock()
			defer l.mu.Unlock()
			delete(l.unseen, before.UID)
		}
	})
	return l
}

// decide makes one choice at a time.
func (l *ledger) decide(p *v1alpha1.Placement, s *situation) (picks []string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	picks = s.pick(func() map[string]int {
		// The read is not tracked, since a change of load moves nothing.
		var others []*v1alpha1.Placement
		others, err = l.placements.List(context.Background(), p.Namespace, nil)
		load := map[string]int{}
		for _, other := range others {
			names, ok := l.unseen[other.UID]
			if !ok {
				names = other.Status.Targets
			}
			for _, name := range names {
				if other.UID != p.UID {
					load[name]++
				}
			}
		}
		return load
	})
	if delete(l.unseen, p.UID); err == nil && !slices.Equal(picks, p.Status.Targets) {
		l.unseen[p.UID] = picks
	}
	return picks, err
}
