//go:build linux

package soak

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// An anchor is a child whose owner never goes, and always wants it where it is.
type anchor struct {
	ref
	owner kind
}

// anchors are spread over the buckets. Those of bindings are in another namespace than their owners.
func anchors() (all []anchor) {
	for _, i := range []int{0, 6, 7, 8, 9, 10, 11} {
		all = append(all,
			anchor{ref{configMaps, tenant(i % 2), fmt.Sprint("app-", i, "-base")}, applications},
			anchor{ref{configMaps, tenant(1 - i%2), fmt.Sprint("binding-", i, "-base")}, bindings})
	}
	return all
}

// unanchor lets the anchors of one kind of owner be replaced.
func (w *world) unanchor(owner kind) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range anchors() {
		if a.owner == owner {
			delete(w.anchored, a.ref)
		}
	}
}

// checkAnchors wants each to keep its UID, and the key that a rival gave it when it was first seen.
func (w *world) checkAnchors(got *census) (err error) {
	for _, a := range anchors() {
		child := got.objects[a.ref]
		switch uid, known := w.anchored[a.ref]; {
		case child == nil:
		case !known:
			_, failed := w.of(a.ref).Patch(w.ctx, a.name, types.MergePatchType, []byte(`{"data": {"theirs": "kept"}}`), asRival)
			w.anchored[a.ref], err = child.GetUID(), errors.Join(err, failed)
		case uid != child.GetUID():
			err = errors.Join(err, fmt.Errorf("%s was deleted and created again, though it was wanted throughout", a))
		case field(child, "data", "theirs") != "kept":
			err = errors.Join(err, fmt.Errorf("%s has lost another writer's key", a))
		}
	}
	return err
}

// disturb leaves every bucket with work: half the anchors' owners are edited, and the other half's children damaged.
func (w *world) disturb() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range anchors() {
		if w.dice.flip() {
			w.patch(a.ref, `{"data": {"text": "meddled"}}`)
			continue
		}
		for _, s := range w.churned {
			if s.name == strings.TrimSuffix(a.name, "-base") {
				w.set(s.ref, s.draw(w.dice))
				_ = w.pay(s.ref) // If it fails, it stays owed.
			}
		}
	}
}
