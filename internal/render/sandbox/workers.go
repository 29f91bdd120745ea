package sandbox

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"knative.dev/pkg/logging"
)

// workers keeps processes between jobs. Their number is bounded by the turns.
type workers struct {
	lifetime context.Context
	idleLife time.Duration
	warn     sync.Once

	mu   sync.Mutex
	idle []*process
}

func (w *workers) run(ctx context.Context, j *job) (result, error) {
	if p := w.reuse(j.limits); p != nil {
		// Somebody may have killed it while it was idle.
		if res, err := w.runOn(ctx, p, j); !errors.Is(err, errLost) {
			return res, err
		}
	}
	p, err := start(w.lifetime, j.limits)
	if err != nil {
		return result{}, err
	}
	return w.runOn(ctx, p, j)
}

func (w *workers) runOn(ctx context.Context, p *process, j *job) (result, error) {
	res, reusable, err := p.run(ctx, j)
	if p.unconfined != "" {
		w.warn.Do(func() {
			logging.FromContext(w.lifetime).Warnf("Render workers are not fully confined: %s", p.unconfined)
		})
	}
	if !reusable {
		p.stop()
		return res, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.idle = append(w.idle, p)
	p.retirement = time.AfterFunc(w.idleLife, func() { w.retire(p) })
	return res, err
}

// reuse takes the process that was used last, so that the others can retire.
func (w *workers) reuse(limits Limits) *process {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.idle) > 0 {
		p := w.idle[len(w.idle)-1]
		w.idle = w.idle[:len(w.idle)-1]
		p.retirement.Stop()
		if p.limits == limits {
			return p
		}
		p.stop()
	}
	return nil
}

func (w *workers) retire(p *process) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if i := slices.Index(w.idle, p); i >= 0 {
		w.idle = slices.Delete(w.idle, i, i+1)
		p.stop()
	}
}
