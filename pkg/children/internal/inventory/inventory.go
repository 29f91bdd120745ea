// Package inventory records where an owner has children, before they are created, so that a later process finds them.
//
// The inventory is kept twice. An annotation on the owner lets anyone read it without a request, and travels with a
// backup. A record beside the owner outlasts kubectl replace, and shows whether a deletion asked for orphans.
package inventory

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Subject is the owner as the framework stores it.
type Subject interface {
	Stored() kube.Object
	PatchStored(ctx context.Context, change func(metav1.Object)) error
}

// Inventory is one owner's during one reconcile. It is not safe for concurrent use.
type Inventory struct {
	store   *Store
	subject Subject
	owner   *ownership.Owner

	entries []Entry
	// text is the entries as they are to be stored, and record is the record as it is.
	text   string
	record record
}

// Load reads an owner's inventory from the caches.
func (s *Store) Load(ctx context.Context, subject Subject, owner *ownership.Owner) (*Inventory, error) {
	inv := &Inventory{store: s, subject: subject, owner: owner, text: subject.Stored().GetAnnotations()[s.Key]}
	var err error
	if inv.entries, err = Parse(inv.text); err != nil {
		return nil, reconciler.Permanent(fmt.Errorf("the annotation %s cannot be read: %w; restore it or remove it", s.Key, err))
	}
	if inv.record, err = s.read(ctx, owner, inv.text != ""); err != nil {
		return nil, err
	}
	if inv.record.text == "" || inv.record.text == inv.text || inv.record.readOnly && inv.text != "" {
		return inv, nil
	}
	// A record that cannot be read is overwritten.
	if recorded, unreadable := Parse(inv.record.text); unreadable == nil {
		inv.entries = union(recorded, inv.entries)
		inv.text, err = encode(inv.entries)
	}
	return inv, reconciler.Permanent(err)
}

// Entries must not be changed.
func (inv *Inventory) Entries() []Entry { return inv.entries }

// Entry returns that of a set in a cluster. Its slices and its map must not be changed.
func (inv *Inventory) Entry(set, cluster string) (Entry, bool) {
	if i := inv.index(set, cluster); i >= 0 {
		return inv.entries[i], true
	}
	return Entry{Set: set, Cluster: cluster}, false
}

func (inv *Inventory) index(set, cluster string) int {
	return slices.IndexFunc(inv.entries, func(e Entry) bool { return e.Is(set, cluster) })
}

// Put stores an entry, or removes it if it has nothing to record and keep is not set. The owner's finalizer comes and
// goes in the same write. It makes no request if nothing changes.
func (inv *Inventory) Put(ctx context.Context, e Entry, keep bool) error {
	keep = keep || len(e.Places)+len(e.Jobs) > 0
	i := inv.index(e.Set, e.Cluster)
	if !keep && i < 0 || keep && i >= 0 && inv.entries[i].Equal(&e) {
		return inv.Save(ctx)
	}
	entries := slices.DeleteFunc(slices.Clone(inv.entries), func(other Entry) bool { return other.Is(e.Set, e.Cluster) })
	if keep {
		entries = append(entries, e)
	}
	text, err := encode(entries)
	if err != nil {
		return reconciler.Permanent(err)
	}
	return inv.save(ctx, entries, text)
}

// Save restores whichever of the annotation, the record and the finalizer is missing or behind.
func (inv *Inventory) Save(ctx context.Context) error { return inv.save(ctx, inv.entries, inv.text) }

func (inv *Inventory) save(ctx context.Context, entries []Entry, text string) error {
	// The record goes first, since what only one of the two has is taken to be still there.
	if text != inv.record.text {
		if err := inv.store.write(ctx, inv.owner, &inv.record, text); err != nil {
			return fmt.Errorf("storing the inventory in a ControllerRevision: %w", err)
		}
	}
	key, stored := inv.store.Key, inv.subject.Stored()
	has := slices.Contains(stored.GetFinalizers(), key)
	// Without the finalizer, the garbage collector would delete what the annotation asks to leave.
	needs := stored.GetAnnotations()[ownership.OrphanAnnotation] == ownership.OrphanAll || slices.ContainsFunc(entries, inv.needsFinalizer)
	if inv.owner.Terminating {
		// None can be added now, and only a finished clean-up removes it.
		needs = has
	}
	if text != stored.GetAnnotations()[key] || has != needs {
		if err := inv.subject.PatchStored(ctx, func(obj metav1.Object) { stamp(obj, key, text, needs) }); err != nil {
			return fmt.Errorf("recording the children on their owner: %w", err)
		}
	}
	inv.entries, inv.text = entries, text
	return nil
}

func (inv *Inventory) needsFinalizer(e Entry) bool {
	return e.Cluster != "" || inv.store.Finalizes(e.Set) || slices.ContainsFunc(e.Places, func(p Place) bool {
		return !inv.owner.Reaches(p.Namespace) || p.OfContainers()
	})
}

func stamp(owner metav1.Object, key, text string, finalizer bool) {
	annotations := map[string]string{}
	maps.Copy(annotations, owner.GetAnnotations())
	if annotations[key] = text; text == "" {
		delete(annotations, key)
	}
	owner.SetAnnotations(annotations)
	switch i := slices.Index(owner.GetFinalizers(), key); {
	case finalizer && i < 0:
		owner.SetFinalizers(append(owner.GetFinalizers(), key))
	case !finalizer && i >= 0:
		owner.SetFinalizers(slices.Delete(owner.GetFinalizers(), i, i+1))
	}
}
