package shard

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// write is the latest request that a pass made for a Lease.
type write struct {
	running bool
	// overtaken is set when the watch has shown a change since. Until then, or retryAt, another try would be the same.
	overtaken bool
	retryAt   time.Time
}

func (p *pass) put(ctx context.Context, lease *coordinationv1.Lease) {
	p.request(ctx, lease.Name, func(ctx context.Context) error {
		_, err := p.save(ctx, lease)
		return err
	})
}

func (p *pass) delete(ctx context.Context, lease *coordinationv1.Lease) {
	p.request(ctx, lease.Name, func(ctx context.Context) error { return p.leases.Delete(ctx, lease.Name, unchanged(lease)) })
}

// request sends a conditional write in the background, one at a time for each Lease. Its effect is learnt from the watch.
func (p *pass) request(ctx context.Context, name string, send func(context.Context) error) {
	p.asked[name] = true
	if last := p.writes[name]; last != nil && (last.running || (!last.overtaken && !p.due(last.retryAt))) {
		return
	}
	w := &write{running: true}
	p.writes[name] = w
	p.writersGroup.Go(func() {
		p.writeSlots <- struct{}{}
		attempt, cancel := context.WithTimeout(ctx, p.requestTimeout())
		err := send(attempt)
		cancel()
		<-p.writeSlots
		if lostRace(err) || ctx.Err() != nil {
			err = nil
		}
		p.problems.set(name, err)

		p.mu.Lock()
		defer p.mu.Unlock()
		w.running, w.retryAt = false, time.Now().Add(p.retryInterval())
		p.wake.raise()
	})
}

// forgetWrites drops the writes that are no longer called for, and their failures with them.
func (p *pass) forgetWrites() {
	for name, w := range p.writes {
		if !w.running && !p.asked[name] {
			delete(p.writes, name)
			p.problems.set(name, nil)
		}
	}
}
