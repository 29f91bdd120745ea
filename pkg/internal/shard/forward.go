package shard

import (
	"context"
	"encoding/json"
	"maps"
	"strings"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	mailboxSuffix  = ".enqueued"
	keysAnnotation = "trimtab.dev/keys"
	// maxMailboxBytes is half of what an object's annotations can hold, and no object has a key of maxKeyBytes.
	maxMailboxBytes = 128 << 10
	maxKeyBytes     = 1024
	// maxUnsent bounds the keys that wait for room in the Lease, or for the server.
	maxUnsent = 1 << 16
	// sendInterval batches the keys, and leaves their leaders time to take them.
	sendInterval = 100 * time.Millisecond
)

// keySet maps each NAMESPACE/NAME to whether it is only being resynced.
type keySet map[string]bool

func (s keySet) add(key string, resync bool) {
	was, ok := s[key]
	s[key] = resync && (was || !ok)
}

// mailbox carries a controller's keys to their leaders, through one Lease that exists only while it has keys. Every
// write to it is conditional, so a key that is added again while its leader removes it is delivered again.
type mailbox struct {
	receive  func(key types.NamespacedName, resync bool)
	unsent   keySet
	nextSend time.Time
	// received is the version of the Lease whose keys were last passed to receive.
	received   string
	overflowed bool
}

// mailbox needs e.mu.
func (e *Elector) mailbox(controller string) *mailbox {
	key := segment(controller)
	if e.mailboxes[key] == nil {
		e.mailboxes[key] = &mailbox{unsent: keySet{}}
	}
	return e.mailboxes[key]
}

// Receive gives the function that gets the keys forwarded to this replica. It must not block or call the elector.
func (e *Elector) Receive(controller string, receive func(key types.NamespacedName, resync bool)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.mailbox(controller).receive = receive
	e.wake.raise()
}

// Forward sends a key to whichever replica leads it, without blocking.
func (e *Elector) Forward(controller string, key types.NamespacedName, resync bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	box, text := e.mailbox(controller), key.String()
	switch {
	case len(text) > maxKeyBytes:
	case len(box.unsent) < maxUnsent:
		if len(box.unsent) == 0 {
			box.overflowed = false
			e.wake.raise()
		}
		box.unsent.add(text, resync)
	case !box.overflowed:
		box.overflowed = true
		e.logger.Error("Dropping enqueued keys: too many are waiting to reach their leader",
			zap.String("controller", controller), zap.Int("waiting", maxUnsent))
	}
}

// exchange takes this replica's keys out of a controller's Lease, and puts the unsent ones in.
func (p *pass) exchange(ctx context.Context, controller string, box *mailbox) {
	name := p.component + "." + controller + mailboxSuffix
	lease := p.view.mailboxes[name]
	if box.receive == nil || lease == nil && len(box.unsent) == 0 {
		return
	}
	stored := readKeys(lease)
	others := p.deliver(controller, box, lease, stored)
	sending := len(box.unsent) > 0 && others.size() < maxMailboxBytes && (p.leaving || p.due(box.nextSend))
	if !sending && (lease == nil || len(others) > 0 && len(others) == len(stored)) {
		return
	}
	p.request(ctx, name, func(ctx context.Context) error {
		added := p.takeUnsent(box, maxMailboxBytes-others.size())
		for key, resync := range added {
			others.add(key, resync)
		}
		err := p.storeKeys(ctx, lease, name, others)
		if err != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			for key, resync := range added {
				box.unsent.add(key, resync)
			}
		}
		return err
	})
}

// deliver passes on the stored keys that this replica leads, and returns the others. It is no loss if one is missed
// because its bucket has just changed hands, since a new leader reconciles every key.
func (p *pass) deliver(controller string, box *mailbox, lease *coordinationv1.Lease, stored keySet) keySet {
	others := maps.Clone(stored)
	if lease == nil {
		return others
	}
	for id, c := range p.claims {
		if id.controller != controller || c.term == nil {
			continue
		}
		for text, resync := range others {
			namespace, name, _ := strings.Cut(text, "/")
			key := types.NamespacedName{Namespace: namespace, Name: name}
			if !p.controllers[controller].buckets[id.index].Has(key) {
				continue
			}
			delete(others, text)
			if box.received != lease.ResourceVersion {
				box.receive(key, resync)
			}
		}
	}
	box.received = lease.ResourceVersion
	return others
}

func (e *Elector) takeUnsent(box *mailbox, room int) keySet {
	e.mu.Lock()
	defer e.mu.Unlock()
	taken := keySet{}
	for key, resync := range box.unsent {
		if room <= 0 {
			break
		}
		room -= encodedSize(key)
		taken[key] = resync
		delete(box.unsent, key)
	}
	box.nextSend = time.Now().Add(sendInterval)
	return taken
}

func (e *Elector) storeKeys(ctx context.Context, lease *coordinationv1.Lease, name string, keys keySet) error {
	if len(keys) == 0 && lease == nil {
		return nil
	}
	if len(keys) == 0 {
		return e.leases.Delete(ctx, name, unchanged(lease))
	}
	text, _ := json.Marshal(keys) // Strings and booleans always encode.
	lease = e.sign(lease, name, "enqueued")
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, keysAnnotation, string(text))
	_, err := e.save(ctx, lease)
	return err
}

// readKeys takes a Lease that it cannot read for an empty one, which is then deleted.
func readKeys(lease *coordinationv1.Lease) keySet {
	var keys keySet
	if lease == nil || json.Unmarshal([]byte(lease.Annotations[keysAnnotation]), &keys) != nil || keys == nil {
		return keySet{}
	}
	return keys
}

func (s keySet) size() (bytes int) {
	for key := range s {
		bytes += encodedSize(key)
	}
	return bytes
}

func encodedSize(key string) int {
	text, _ := json.Marshal(key)
	return len(text) + len(":false,")
}
