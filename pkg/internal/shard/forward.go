package shard

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"knative.dev/pkg/reconciler"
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

// keySet has keys as NAMESPACE/NAME, and the names of buckets that are to be resynced.
type keySet = sets.Set[string]

// Receiver gets what is forwarded to a replica. Its functions must not block or call the elector.
type Receiver struct {
	Enqueue func(types.NamespacedName)
	// Resync reconciles every key that the replica leads.
	Resync func()
}

// mailbox carries a controller's keys to their leaders, through one Lease that exists only while it has keys. Every
// write to it is conditional, so a key that is added again while its leader removes it is delivered again.
type mailbox struct {
	receiver *Receiver
	unsent   keySet
	// resync is set until every other replica's bucket is in unsent.
	resync   bool
	nextSend time.Time
	// received is the version of the Lease whose keys were last passed to the receiver.
	received string
	// used is published, so that the others resync if this replica goes with keys unsent.
	used bool
}

// mailbox needs e.mu.
func (e *Elector) mailbox(controller string) *mailbox {
	key := segment(controller)
	if e.mailboxes[key] == nil {
		e.mailboxes[key] = &mailbox{unsent: keySet{}}
	}
	return e.mailboxes[key]
}

// Receive gives the receiver of a controller.
func (e *Elector) Receive(controller string, receiver Receiver) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.mailbox(controller).receiver = &receiver
	e.wake.raise()
}

// Forward sends a key to whichever replica leads it, without blocking. Keys that do not fit become a resync.
func (e *Elector) Forward(controller string, key types.NamespacedName) {
	e.mu.Lock()
	defer e.mu.Unlock()
	box, text := e.mailbox(controller), key.String()
	if len(box.unsent) < maxUnsent && len(text) <= maxKeyBytes {
		e.post(box, text)
		return
	}
	if !box.resync {
		e.logger.Warn("Enqueued keys are too many or too long to forward; their leaders will resync instead",
			zap.String("controller", controller), zap.Int("waiting", len(box.unsent)))
	}
	box.unsent, box.resync = keySet{}, true
	e.wake.raise()
}

// ForwardResync has the other replicas reconcile every key that they lead, without blocking.
func (e *Elector) ForwardResync(controller string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.mailbox(controller).resync = true
	e.wake.raise()
}

func (e *Elector) post(box *mailbox, text string) {
	if len(box.unsent) == 0 {
		e.wake.raise()
	}
	box.unsent.Insert(text)
	if !box.used {
		box.used = true
		e.dirty.raise()
	}
}

// exchange takes this replica's keys out of a controller's Lease, and puts the unsent ones in.
func (p *pass) exchange(ctx context.Context, controller string, box *mailbox) {
	name := p.component + "." + controller + mailboxSuffix
	lease := p.view.mailboxes[name]
	if box.receiver == nil || lease == nil && len(box.unsent) == 0 && !box.resync {
		return
	}
	count := len(p.view.assignment(controller))
	if box.resync && count > 0 {
		box.resync = false
		for index := range count {
			if id := (bucketID{controller, index, count}); p.claims[id] == nil || p.claims[id].term == nil {
				p.post(box, id.leaseName(p.component))
			}
		}
	}
	stored := readKeys(lease)
	others := p.deliver(controller, count, box, lease, stored)
	sending := len(box.unsent) > 0 && sizeOf(others) < maxMailboxBytes && (p.leaving || p.due(box.nextSend))
	if !sending && (lease == nil || len(others) > 0 && len(others) == len(stored)) {
		return
	}
	p.request(ctx, name, func(ctx context.Context) error {
		added := p.takeUnsent(box, maxMailboxBytes-sizeOf(others))
		err := p.storeKeys(ctx, lease, name, others.Insert(added...))
		if err != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			box.unsent.Insert(added...)
		}
		return err
	})
}

// deliver passes on the stored keys that this replica leads, and returns the others. It is no loss if one is missed
// because its bucket has just changed hands, or the count of buckets has, since a new leader reconciles every key.
func (p *pass) deliver(controller string, count int, box *mailbox, lease *coordinationv1.Lease, stored keySet) keySet {
	others := keySet{}
	if lease == nil {
		return others
	}
	var led []reconciler.Bucket
	for id, c := range p.claims {
		if id.controller == controller && c.term != nil {
			led = append(led, p.controllers[controller].buckets[id.index])
		}
	}
	fresh, resync := box.received != lease.ResourceVersion, false
	for text := range stored {
		namespace, name, isKey := strings.Cut(text, "/")
		key := types.NamespacedName{Namespace: namespace, Name: name}
		switch {
		case isKey && slices.ContainsFunc(led, func(b reconciler.Bucket) bool { return b.Has(key) }):
			if fresh {
				box.receiver.Enqueue(key)
			}
		case isKey:
			others.Insert(text)
		case slices.ContainsFunc(led, func(b reconciler.Bucket) bool { return b.Name() == text }):
			resync = true
		default:
			if id, _ := parseBucket(p.component, text); id.count == count {
				others.Insert(text)
			}
		}
	}
	if resync && fresh {
		box.receiver.Resync()
	}
	box.received = lease.ResourceVersion
	return others
}

// resyncForDeparted makes up for the keys that a replica may not have sent before it died.
func (p *pass) resyncForDeparted() {
	for _, m := range p.view.members {
		if m.active() {
			continue
		}
		for _, controller := range m.Forwards {
			if box := p.mailboxes[controller]; box != nil && box.receiver != nil {
				box.receiver.Resync()
			}
		}
		m.Forwards = nil
	}
}

func (e *Elector) takeUnsent(box *mailbox, room int) (taken []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for key := range box.unsent {
		if room <= 0 {
			break
		}
		room -= encodedSize(key)
		taken = append(taken, key)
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
	text, _ := json.Marshal(sets.List(keys)) // Strings always encode.
	lease = e.sign(lease, name, "enqueued")
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, keysAnnotation, string(text))
	_, err := e.save(ctx, lease)
	return err
}

// readKeys takes a Lease that it cannot read for an empty one, which is then deleted.
func readKeys(lease *coordinationv1.Lease) keySet {
	var keys []string
	if lease == nil || json.Unmarshal([]byte(lease.Annotations[keysAnnotation]), &keys) != nil {
		return keySet{}
	}
	return sets.New(keys...)
}

func sizeOf(keys keySet) (bytes int) {
	for key := range keys {
		bytes += encodedSize(key)
	}
	return bytes
}

func encodedSize(key string) int {
	text, _ := json.Marshal(key)
	return len(text) + len(",")
}
