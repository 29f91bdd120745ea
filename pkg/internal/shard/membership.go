package shard

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// membership writes this replica's membership Lease, from one goroutine at a time.
type membership struct {
	*Elector
	lease *coordinationv1.Lease // as last written or read; nil if there is none
}

// publish renews the Lease, at once if the record has changed, until stop is closed.
func (m *membership) publish(ctx context.Context, stop <-chan struct{}) {
	for {
		next, dirty := time.After(m.renewInterval()), m.dirty
		err := m.renew(ctx)
		if ctx.Err() != nil {
			return
		}
		m.problems.set("membership", err)
		if err != nil {
			next, dirty = time.After(m.retryInterval()), nil
		}
		select {
		case <-stop:
			return
		case <-dirty:
		case <-next:
		}
	}
}

func (m *membership) renew(ctx context.Context) error {
	attempt, cancel := context.WithTimeout(ctx, m.requestTimeout())
	defer cancel()
	r, sent := m.nextRecord(), time.Now()
	err := m.write(attempt, r)
	if lostRace(err) {
		if err = m.reread(attempt); err == nil {
			err = m.write(attempt, r)
		}
	}
	if err != nil {
		return err
	}

	// The remaining third is for requests in flight, and for clocks that run at different rates.
	deadline := sent.Add(m.duration * 2 / 3)
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.tenure.extend(deadline) {
		m.tenure = newTenure(ctx, r.Sequence, deadline)
		m.wake.raise()
	}
	return nil
}

func (m *membership) nextRecord() record {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case <-m.dirty: // This record holds the change.
	default:
	}
	m.sequence++
	r := record{Sequence: m.sequence, Buckets: m.buckets, Claims: map[string][]int{}}
	if m.sighted && !m.leaving {
		r.Controllers = slices.Sorted(maps.Keys(m.controllers))
	}
	for id := range m.claims {
		r.Claims[id.controller] = append(r.Claims[id.controller], id.index)
	}
	for _, indexes := range r.Claims {
		slices.Sort(indexes)
	}
	for controller, box := range m.mailboxes {
		if box.used {
			r.Forwards = append(r.Forwards, controller)
		}
	}
	slices.Sort(r.Forwards)
	return r
}

func (m *membership) write(ctx context.Context, r record) error {
	lease := m.sign(m.lease, m.name, "member")
	r.writeTo(lease)
	lease, err := m.save(ctx, lease)
	if err == nil {
		m.lease = lease
	}
	return err
}

// reread finds out who else wrote the Lease. A new label, or a write of ours whose reply was lost, does no harm. If
// the claims were erased for any time at all, the tenure is over.
func (m *membership) reread(ctx context.Context) error {
	lease, err := m.leases.Get(ctx, m.name, metav1.GetOptions{})
	intact := false
	switch {
	case apierrors.IsNotFound(err):
		lease = nil
	case err != nil:
		return err
	default:
		r, ok := readRecord(lease)
		intact = ok && r.FencedBy == "" && m.lease != nil && m.lease.UID == lease.UID
	}
	m.lease = lease
	if !intact {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.tenure.end(errExpelled)
	}
	return nil
}

// release gives up everything once no term is left. The membership goes last: while it is there and claims nothing,
// it tells even a replica that has just started that the bucket Leases are free.
func (m *membership) release(ctx context.Context) error {
	if m.lease == nil {
		return nil
	}
	m.mu.Lock()
	for _, box := range m.mailboxes {
		box.used = box.resync || len(box.unsent) > 0
	}
	m.mu.Unlock()
	err := m.renew(ctx)
	m.mu.Lock()
	m.tenure.end(errEnded)
	m.mu.Unlock()
	if err != nil {
		return err
	}
	list, err := m.leases.List(ctx, metav1.ListOptions{LabelSelector: componentLabel + "=" + m.component})
	if err != nil {
		return err
	}
	remove := func(lease *coordinationv1.Lease) error {
		if err := m.leases.Delete(ctx, lease.Name, unchanged(lease)); !lostRace(err) {
			return err
		}
		return nil
	}
	var group errgroup.Group
	group.SetLimit(maxWrites)
	for _, lease := range list.Items {
		if lease.Name != m.name && holderOf(&lease) == m.holder {
			group.Go(func() error { return remove(&lease) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return remove(m.lease)
}

// save creates the Lease, or updates it if nobody has since it was read.
func (e *Elector) save(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	if lease.ResourceVersion == "" {
		return e.leases.Create(ctx, lease, metav1.CreateOptions{})
	}
	return e.leases.Update(ctx, lease, metav1.UpdateOptions{})
}

// lostRace reports whether a write failed only because someone else wrote first.
func lostRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || (apierrors.IsNotFound(err) && !missingNamespace(err))
}

func missingNamespace(err error) bool {
	var status *apierrors.StatusError
	return apierrors.IsNotFound(err) && errors.As(err, &status) &&
		status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces"
}
