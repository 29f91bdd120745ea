package reconcilertest

import (
	"cmp"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
)

// trap is a [Request] that a row has asked to fail. It is guarded by the journal's lock.
type trap struct {
	Request
	hits   int
	healed bool
}

func (r *run) arm(q Request) {
	q.Times = cmp.Or(q.Times, 1)
	r.journal.update(func() { r.traps = append(r.traps, &trap{Request: q}) })
	// An outage of a whole cluster also breaks the watches that are open.
	if c := r.cluster(q.Cluster); c.server != nil && q.Times == Forever && q.Verb+q.Kind+q.Namespace+q.Name+q.Subresource == "" {
		c.server.CloseWatches(controllersClient)
		r.wait()
		r.idleUntil(time.Minute, func() bool {
			return !r.anyCache(func(cache *caches.Cache) bool {
				return cache.Problem() == nil && (cache.Cluster().Name == "") == (q.Cluster == "")
			})
		})
	}
}

func (r *run) heal() {
	r.journal.update(func() {
		for _, t := range r.traps {
			t.healed = true
		}
	})
	r.idleUntil(2*time.Minute, func() bool {
		return !r.anyCache(func(c *caches.Cache) bool { return c.Problem() != nil })
	})
}

func (r *run) anyCache(match func(*caches.Cache) bool) bool {
	return slices.ContainsFunc(r.processes(), func(p *process) bool { return slices.ContainsFunc(p.Caches.All(), match) })
}

// induced returns the error that the row has asked a request to get, if any.
func (r *run) induced(asked apiserver.Request, q request) error {
	r.journal.mu.Lock()
	defer r.journal.mu.Unlock()
	for _, t := range r.traps {
		if t.healed || t.hits == t.Times || !t.matches(asked, q) {
			continue
		}
		if t.hits++; t.Times != Forever {
			r.progressed.Store(true) // The failures will end, so retrying is not in vain.
		}
		if t.Err != nil {
			return t.Err
		}
		return apierrors.NewInternalError(errors.New("the row made this request fail"))
	}
	return nil
}

func (t *trap) matches(asked apiserver.Request, q request) bool {
	is := func(want string, got ...string) bool { return want == "" || slices.Contains(got, want) }
	return t.Cluster == q.target.cluster && is(t.Verb, q.verb, asked.Verb) && is(t.Kind, q.target.kind.Kind) &&
		is(t.Namespace, asked.Namespace) && is(t.Name, asked.Name, q.target.name) && is(t.Subresource, q.subresource) &&
		(!isEvent(q.target) || t.Kind != "" || t.Verb == "" && t.Times == Forever)
}

// checkTraps fails a row whose failure never happened, since it would test nothing.
func (r *run) checkTraps() {
	var unused []string
	r.journal.update(func() {
		for _, t := range r.traps {
			if t.hits == 0 {
				unused = append(unused, t.describe())
			}
		}
	})
	for _, what := range unused {
		r.find(unmet, "the row fails "+what+", but there was no such request")
	}
}
