package loop

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// graceTimeout bounds the framework's own writes after a reconcile has used up its time.
const graceTimeout = 10 * time.Second

// Subject is the object of a native controller's reconcile.
type Subject interface {
	// Object is the reconciler's private copy.
	Object() kube.Object
	// Stored is the latest state that the reconcile has seen on the server. It must not be changed.
	Stored() kube.Object
	// PatchStored is PatchMetadata that leaves the private copy alone, which the reconciler may be using.
	PatchStored(ctx context.Context, change func(metav1.Object)) error
	// FailureReason is for the Event that tells of a failed reconcile.
	FailureReason() string
	// PatchMetadata stores what change does to finalizers, labels and annotations, and repeats it on the private
	// copy. It makes no request if nothing changes, and fails with [kube.ErrStale] if somebody else wrote first.
	PatchMetadata(ctx context.Context, change func(metav1.Object)) error
}

// Run is one reconcile of one key, and its context. The timer and the loggers that a context needs are made on first
// use, because a settled reconcile that only reads caches never asks for them.
type Run struct {
	// Subject is nil under an adapter.
	Subject Subject
	// Epilogue, if set during a native reconcile, is given its error before the status is written, and returns the
	// reconcile's.
	Epilogue interface{ Finish(err error) error }

	entry   *entry
	term    *term
	parent  context.Context
	started time.Time

	mu     sync.Mutex
	full   context.Context
	cancel context.CancelFunc
	closed bool
	gone   bool
	// blocked is why the reconcile must have no effect.
	blocked error
	writes  []kube.Write
	events  []event
	flagged []string
}

// From returns the reconcile that ctx belongs to, or nil.
func From(ctx context.Context) *Run {
	run, _ := ctx.Value(kube.CallerKey{}).(*Run)
	return run
}

// ReaderFrom returns what tracks the reads made with ctx. Outside a reconcile that is nil, which tracks nothing.
func ReaderFrom(ctx context.Context) *caches.Reader {
	run := From(ctx)
	if run == nil {
		return nil
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	if run.closed {
		return nil
	}
	return &run.entry.reader
}

// Key is what is being reconciled.
func (r *Run) Key() Key { return r.entry.key }

// Gone says that the key's object no longer exists, so all that is known of the key can go.
func (r *Run) Gone() { r.gone = true }

// Strict reports whether the reconcile is part of a test that wants costly checks.
func (r *Run) Strict() bool { return r.entry.loop.env.Strict }

// Flag adds a finding to the reconcile's [Report].
func (r *Run) Flag(finding string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flagged = append(r.flagged, finding)
}

// Controller implements [kube.Caller].
func (r *Run) Controller() string { return r.entry.loop.env.Name }

// MayWrite implements [kube.Writer].
func (r *Run) MayWrite() error {
	r.mu.Lock()
	blocked := r.blocked
	r.mu.Unlock()
	if blocked != nil {
		return fmt.Errorf("write refused: %w", blocked)
	}
	if err := r.term.mayWrite(); err != nil {
		return fmt.Errorf("write refused, since this replica no longer leads %s: %w", r.entry.key, err)
	}
	return nil
}

// Wrote implements [kube.Writer].
func (r *Run) Wrote(w kube.Write) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed && w.Resource != eventsResource {
		r.writes = append(r.writes, w)
		if l := r.entry.loop; l.spec.ConsistentReads {
			l.written.add(w)
		}
	}
}

// MarkExact says of the latest write to an object that it was conditional on a version that the reconcile had seen.
func (r *Run) MarkExact(uid types.UID, version string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := len(r.writes) - 1; i >= 0; i-- {
		if w := &r.writes[i]; w.UID == uid {
			w.Exact = w.ResourceVersion != version
			return
		}
	}
}

// Writes returns what the reconcile has written so far.
func (r *Run) Writes() []kube.Write {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.writes)
}

// Grace returns a context for recording the outcome, which works even if the reconcile's own time is up.
func (r *Run) Grace() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithValue(r.parent, kube.CallerKey{}, r), graceTimeout)
}

// Deadline implements [context.Context].
func (r *Run) Deadline() (time.Time, bool) {
	return r.started.Add(r.entry.loop.spec.Timeout), true
}

// Done implements [context.Context].
func (r *Run) Done() <-chan struct{} { return r.context().Done() }

// Err implements [context.Context].
func (r *Run) Err() error { return r.context().Err() }

// Value implements [context.Context].
func (r *Run) Value(key any) any {
	if key == (kube.CallerKey{}) {
		return r
	}
	if unsynced := r.entry.loop.env.Unsynced; unsynced != nil {
		if informer, cache := unsynced(key); cache != nil && r.blockUnlessSynced(cache) {
			return informer
		}
	}
	return r.context().Value(key)
}

// blockUnlessSynced guards an injected informer that is first used in a reconcile. Its lister would say that nothing
// exists, and injection cannot return an error. So the context is cancelled, writes are refused, and the reconcile
// fails whatever it returns. The key is queued again when the cache syncs.
func (r *Run) blockUnlessSynced(cache *caches.Cache) (blocked bool) {
	reader := ReaderFrom(r)
	if reader == nil {
		return false
	}
	err := cache.Require(r.context(), reader)
	if err == nil {
		return false
	}
	r.mu.Lock()
	r.blocked = fmt.Errorf("an injected informer has not synced: %w", err)
	cancel := r.cancel
	r.mu.Unlock()
	cancel()
	return true
}

// unblock returns what blocked the reconcile, if anything, and lets the Event about that be sent in place of its own.
func (r *Run) unblock() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	blocked := r.blocked
	if blocked != nil {
		r.blocked, r.events = nil, nil
	}
	return blocked
}

func (r *Run) context() context.Context {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.full == nil {
		log := r.entry.loop.env.Logger.WithLazy(zap.Stringer("key", r.entry.key))
		ctx := logging.WithLogger(r.parent, log.Sugar())
		ctx = logr.NewContext(ctx, zapr.NewLogger(log))
		ctx = controller.WithEventRecorder(ctx, recorder{r})
		deadline, _ := r.Deadline()
		if r.full, r.cancel = context.WithDeadline(ctx, deadline); r.closed {
			r.cancel()
		}
	}
	return r.full
}

func (r *Run) close() {
	r.mu.Lock()
	r.closed = true
	cancel := r.cancel
	r.mu.Unlock()
	if cancel != nil {
		cancel()
	}
}
