//go:build linux

package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// pace is the time between changes. Two cores keep up with it.
const pace = 125 * time.Millisecond

// world is the test's record of what it has asked for. It never learns from the cluster.
type world struct {
	ctx               context.Context
	client            dynamic.Interface
	fixtures, churned []slot
	changes           atomic.Int64
	// redefined counts the times that the definition was made anew.
	redefined atomic.Int64

	mu   sync.Mutex
	dice dice
	// specs has no entry for an object that should not exist.
	specs map[ref]spec
	// owed are the objects that the cluster has yet to be told about, oldest first.
	owed []ref
	// versions are the resourceVersions that the test's own writes gave.
	versions map[ref]string
	// anchored has the UID of each anchor, until a fault takes its owner.
	anchored map[ref]types.UID
}

func newWorld(ctx context.Context, client dynamic.Interface, random *rand.Rand) *world {
	return &world{
		ctx: ctx, client: client, fixtures: fixtures(), churned: churned(), dice: dice{random},
		specs: map[ref]spec{}, versions: map[ref]string{}, anchored: map[ref]types.UID{},
	}
}

// reset asks for every object, the same each time.
func (w *world) reset() {
	w.mu.Lock()
	defer w.mu.Unlock()
	d := dice{rand.New(rand.NewPCG(*seed, 1))}
	for _, s := range slices.Concat(w.fixtures, w.churned) {
		w.set(s.ref, s.draw(d))
	}
}

// clear asks for nothing but the fixtures and the bystanders.
func (w *world) clear() {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.anchored)
	for _, s := range w.churned {
		if !strings.HasPrefix(s.name, bystanderPrefix) {
			w.set(s.ref, nil)
		}
	}
}

func (w *world) set(at ref, s spec) {
	if s == w.specs[at] {
		return
	}
	if w.specs[at] = s; s == nil {
		delete(w.specs, at)
	}
	w.owe(at)
}

func (w *world) owe(at ref) {
	if !slices.Contains(w.owed, at) {
		w.owed = append(w.owed, at)
	}
}

// lost says that a fault has removed these objects, which are to be created again.
func (w *world) lost(matches func(ref) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range slices.Concat(w.fixtures, w.churned) {
		if matches(s.ref) {
			w.owe(s.ref)
		}
	}
}

// churn makes changes until it is stopped.
func (w *world) churn() (stop func()) {
	stopped := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for ticks := time.Tick(pace); ; {
			select {
			case <-stopped:
				return
			case <-ticks:
				w.change()
			}
		}
	})
	return func() {
		close(stopped)
		running.Wait()
	}
}

// change takes no notice of errors: a write that fails stays owed, and meddling that fails changes no expectation.
func (w *world) change() {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.churned[w.dice.IntN(len(w.churned))]
	if w.dice.flip() {
		// Those with components have the most to go wrong.
		for s.kind != bindings && !strings.HasPrefix(s.name, "app-") {
			s = w.churned[w.dice.IntN(len(w.churned))]
		}
	}
	switch roll := w.dice.IntN(10); {
	case roll < 1 && !s.permanent:
		w.set(s.ref, nil)
	case roll < 3 && !s.permanent:
		_ = w.delete(s.ref)
		w.set(s.ref, s.draw(w.dice))
		w.owe(s.ref)
	case roll < 8 && s.kind != pods:
		w.set(s.ref, s.draw(w.dice))
	default:
		w.meddle(s.ref)
	}
	if slices.Contains(w.owed, s.ref) {
		_ = w.pay(s.ref)
	}
	for range min(3, len(w.owed)) {
		_ = w.pay(w.owed[0])
	}
	w.changes.Add(1)
}

// meddle undoes what a controller has done for an object.
func (w *world) meddle(at ref) {
	namespace := at.namespace
	switch s := w.specs[at].(type) {
	case pod:
		w.patch(at, fmt.Sprintf(`{"metadata": {"annotations": {%q: null}}}`, queueKey))
		return
	case binding:
		namespace = s.namespace
	case app:
	default:
		return
	}
	if w.dice.flip() {
		w.patch(ref{configMaps, namespace, at.name + "-base"}, `{"data": {"text": "meddled"}}`)
	} else {
		_ = w.delete(ref{deployments, namespace, at.name + "-web"})
	}
}

func (w *world) of(at ref) dynamic.ResourceInterface {
	return w.client.Resource(at.kind.resource()).Namespace(at.namespace)
}

func (w *world) patch(at ref, patch string) {
	_, _ = w.of(at).Patch(w.ctx, at.name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
}

func (w *world) delete(at ref) error {
	if err := w.of(at).Delete(w.ctx, at.name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// pay tells the cluster about an object. If that fails, the object goes to the back of the queue.
func (w *world) pay(at ref) error {
	w.owed = slices.DeleteFunc(w.owed, func(other ref) bool { return other == at })
	if err := w.write(at); err != nil {
		w.owe(at)
		return fmt.Errorf("%s: %w", at, err)
	}
	return nil
}

func (w *world) write(at ref) error {
	s, wanted := w.specs[at]
	if !wanted {
		return w.delete(at)
	}
	live, err := w.of(at).Patch(w.ctx, at.name, types.ApplyPatchType, manifest(at, s), metav1.PatchOptions{FieldManager: "soak", Force: new(true)})
	if err != nil {
		return err
	}
	w.versions[at] = live.GetResourceVersion()
	return unless(live.GetDeletionTimestamp() == nil, "its predecessor is still held by %v", live.GetFinalizers())
}

// settle pays all that is owed.
func (w *world) settle() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A binding with no Application keeps whatever it last ran, which depends on timing.
	for _, s := range w.churned {
		if _, bound := w.specs[ref{bindings, s.namespace, strings.Replace(s.name, "app-", "binding-", 1)}]; bound && w.specs[s.ref] == nil {
			w.set(s.ref, s.draw(w.dice))
		}
	}
	var errs []error
	for _, at := range slices.Clone(w.owed) {
		errs = append(errs, w.pay(at))
	}
	return errors.Join(errs...)
}
