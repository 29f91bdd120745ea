package shard

import (
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// view is the component's Leases as they were at one point of the API server's history.
type view struct {
	component string
	duration  time.Duration      // for Leases that state none
	members   map[string]*member // by Lease name
	buckets   map[bucketID]sighting
	mailboxes map[string]*coordinationv1.Lease
}

// sighting is a Lease, and when it expires by this process's clock: the times written in it are never read.
type sighting struct {
	lease   *coordinationv1.Lease
	expires time.Time
}

type member struct {
	sighting
	record
	// gone marks a deleted membership. Its replica may not know, so it is remembered until it expires.
	gone bool
	// outdated marks one whose last writes were missed.
	outdated bool
}

func (m *member) active() bool { return !m.gone && m.FencedBy == "" }

func (m *member) claims(id bucketID) bool {
	return m.Buckets == id.count && slices.Contains(m.Claims[id.controller], id.index)
}

func (m *member) claimsKeysOf(id bucketID) bool {
	return m.claims(id) || (m.Buckets != id.count && len(m.Claims[id.controller]) > 0)
}

func newView(component string, duration time.Duration) view {
	return view{
		component: component, duration: duration,
		members: map[string]*member{}, buckets: map[bucketID]sighting{}, mailboxes: map[string]*coordinationv1.Lease{},
	}
}

func (v *view) concerns(lease *coordinationv1.Lease) bool {
	return strings.HasPrefix(lease.Name, v.component+".")
}

func (v *view) expiry(lease *coordinationv1.Lease) time.Time {
	if seconds := lease.Spec.LeaseDurationSeconds; seconds != nil {
		return time.Now().Add(time.Duration(*seconds) * time.Second)
	}
	return time.Now().Add(v.duration)
}

// sight restarts the countdown only if the Lease has changed.
func (v *view) sight(lease *coordinationv1.Lease, before sighting) sighting {
	if before.lease != nil && before.lease.ResourceVersion == lease.ResourceVersion {
		return before
	}
	return sighting{lease: lease, expires: v.expiry(lease)}
}

func (v *view) put(lease *coordinationv1.Lease) {
	if id, ok := parseBucket(v.component, lease.Name); ok {
		v.buckets[id] = v.sight(lease, v.buckets[id])
		return
	}
	if strings.HasSuffix(lease.Name, mailboxSuffix) {
		v.mailboxes[lease.Name] = lease
		return
	}
	r, ok := readRecord(lease)
	if !ok {
		v.remove(lease.Name)
		return
	}
	var before sighting
	if m := v.members[lease.Name]; m != nil {
		before = m.sighting
	}
	v.members[lease.Name] = &member{sighting: v.sight(lease, before), record: r}
}

func (v *view) remove(name string) {
	delete(v.mailboxes, name)
	if id, ok := parseBucket(v.component, name); ok {
		delete(v.buckets, id)
	} else if m := v.members[name]; m != nil {
		m.gone = true
	}
}

// replace jumps to a listing, over events that are lost.
func (v *view) replace(leases []coordinationv1.Lease) {
	listed := map[string]bool{}
	clear(v.mailboxes)
	for i := range leases {
		if lease := &leases[i]; v.concerns(lease) {
			listed[lease.Name] = true
			v.put(lease)
		}
	}
	for id, bucket := range v.buckets {
		if !listed[bucket.lease.Name] {
			delete(v.buckets, id)
		}
	}
	for name, m := range v.members {
		if !listed[name] && !m.gone {
			m.gone, m.outdated, m.expires = true, true, v.expiry(m.lease)
		}
	}
}

// memberHolding returns the member named on a bucket's Lease, if its claims are known.
func (v *view) memberHolding(lease *coordinationv1.Lease) *member {
	for _, m := range v.members {
		if !m.outdated && holderOf(m.lease) == holderOf(lease) {
			return m
		}
	}
	return nil
}
