package shard

import (
	"context"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
)

// planUntilDrained runs a pass whenever something changes or falls due, until leave is closed and no claim is left.
func (e *Elector) planUntilDrained(ctx context.Context, leave <-chan struct{}) {
	for {
		e.mu.Lock()
		p := &pass{Elector: e, now: time.Now(), asked: map[string]bool{}}
		p.next = p.now.Add(e.duration)
		p.run(ctx)
		drained := e.leaving && len(e.claims) == 0
		e.mu.Unlock()
		if drained {
			return
		}
		select {
		case <-e.wake:
		case <-time.After(time.Until(p.next)):
		case <-leave:
			leave = nil
			e.mu.Lock()
			e.leaving = true
			e.dirty.raise()
			e.mu.Unlock()
		}
	}
}

// pass is one look at the view, under the lock. It decides from the state alone, and never waits for a request.
type pass struct {
	*Elector
	now   time.Time
	next  time.Time       // when to look again
	asked map[string]bool // the Leases that it wants written
}

// due reports whether the time has come, and otherwise asks for another pass then.
func (p *pass) due(at time.Time) bool {
	if at.After(p.now) && at.Before(p.next) {
		p.next = at
	}
	return !at.After(p.now)
}

func (p *pass) run(ctx context.Context) {
	if self := p.view.members[p.name]; self != nil && !self.active() && p.tenure.valid() && self.Sequence >= p.tenure.since {
		p.tenure.end(errExpelled)
		p.dirty.raise()
	}
	p.expireMembers(ctx)
	p.resyncForDeparted()
	wanted := p.wanted()
	for id := range wanted {
		if p.claims[id] == nil && !p.contested(id) {
			p.claims[id] = &claim{since: p.sequence + 1}
			p.dirty.raise()
		}
	}
	for id, c := range p.claims {
		p.advance(ctx, id, c, wanted[id])
	}
	for controller, box := range p.mailboxes {
		p.exchange(ctx, controller, box)
	}
	if !p.leaving {
		p.sweep(ctx)
	}
	p.forgetWrites()
}

// wanted returns the buckets that are assigned to this replica.
func (p *pass) wanted() map[bucketID]bool {
	wanted := map[bucketID]bool{}
	if p.leaving {
		return wanted
	}
	for key, c := range p.controllers {
		owners := p.view.assignment(key)
		outvoted := len(owners) > 0 && len(owners) < p.buckets
		if outvoted && !c.outvoted {
			p.logger.Info("Standing by until the replicas with fewer buckets have left",
				zap.String("controller", c.name), zap.Int("ours", p.buckets), zap.Int("theirs", len(owners)))
		}
		c.outvoted = outvoted
		for index, owner := range owners {
			if owner == p.name && len(owners) == p.buckets {
				wanted[bucketID{key, index, p.buckets}] = true
			}
		}
	}
	return wanted
}

// advance takes a claim one step towards leading, or towards being withdrawn.
func (p *pass) advance(ctx context.Context, id bucketID, c *claim, wanted bool) {
	lease := p.view.buckets[id].lease
	ours := lease != nil && holderOf(lease) == p.holder
	switch {
	case c.term != nil && (!ours || lease.UID != c.term.lease):
		c.term.cancel(errTaken)
	case c.term != nil && !wanted:
		c.term.handOver.raise()
	case c.term != nil:
	case !wanted:
		p.withdraw(id)
	case !p.confirmed(c) || p.contested(id):
	case ours:
		c.term = p.begin(id, lease.UID)
	default:
		p.put(ctx, p.sign(lease, id.leaseName(p.component), "bucket"))
	}
}

// confirmed reports whether the view has reached the write that made the claim, and so shows every earlier rival.
func (p *pass) confirmed(c *claim) bool {
	self := p.view.members[p.name]
	return p.tenure.valid() && self != nil && self.active() && self.Sequence >= max(c.since, p.tenure.since)
}

// contested reports whether someone else may be leading a key of the bucket.
func (p *pass) contested(id bucketID) bool {
	for name, m := range p.view.members {
		if name != p.name && m.claimsKeysOf(id) {
			return true
		}
	}
	for other, bucket := range p.view.buckets {
		if other.overlaps(id) && p.heldByNonMember(bucket) {
			return true
		}
	}
	return false
}

// heldByNonMember reports whether a bucket's Lease names someone without a membership. It then counts as an ordinary
// Lease, good until it has gone a duration unchanged.
func (p *pass) heldByNonMember(bucket sighting) bool {
	holder := holderOf(bucket.lease)
	return holder != "" && holder != p.holder && p.view.memberHolding(bucket.lease) == nil && !p.due(bucket.expires)
}

// expireMembers fences the members that have fallen silent, and forgets the deleted ones that can no longer be leading.
func (p *pass) expireMembers(ctx context.Context) {
	for name, m := range p.view.members {
		switch {
		case m.gone && p.due(m.expires):
			delete(p.view.members, name)
		case m.active() && name != p.name && !p.leaving && p.due(m.expires):
			if p.writes[name] == nil {
				p.logger.Info("Taking over from a silent replica", zap.String("replica", holderOf(m.lease)))
			}
			lease := m.lease.DeepCopy()
			record{Sequence: m.Sequence, Forwards: m.Forwards, FencedBy: p.holder}.writeTo(lease)
			p.put(ctx, lease)
		}
	}
}

// sweep deletes the bucket Leases that nobody claims, and then the fenced memberships that none of them names.
func (p *pass) sweep(ctx context.Context) {
	named := map[string]bool{}
	for id, bucket := range p.view.buckets {
		named[holderOf(bucket.lease)] = true
		if p.abandoned(id, bucket) {
			p.delete(ctx, bucket.lease)
		}
	}
	for name, m := range p.view.members {
		if name != p.name && !m.gone && m.FencedBy != "" && !named[holderOf(m.lease)] && p.labelled(m.lease) {
			p.delete(ctx, m.lease)
		}
	}
}

func (p *pass) abandoned(id bucketID, bucket sighting) bool {
	if p.claims[id] != nil || !p.labelled(bucket.lease) || p.heldByNonMember(bucket) {
		return false
	}
	for _, m := range p.view.members {
		if m.claims(id) {
			return false
		}
	}
	// An active member clears up after itself.
	holder := p.view.memberHolding(bucket.lease)
	return holder == nil || !holder.active() || holder.lease.Name == p.name
}

func (p *pass) labelled(lease *coordinationv1.Lease) bool {
	return lease.Labels[componentLabel] == p.component
}
