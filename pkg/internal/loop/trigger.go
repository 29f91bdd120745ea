package loop

import (
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
)

// Reason is the kind of thing that queued a key.
type Reason string

// The reasons. Initial and Resync take the slow lane.
const (
	Initial    Reason = "initial list"
	Resync     Reason = "resync"
	Created    Reason = "created"
	Changed    Reason = "changed"
	Deleted    Reason = "deleted"
	Dependency Reason = "dependency"
	Requeue    Reason = "requeue"
	Retry      Reason = "retry"
	Enqueued   Reason = "enqueued"
)

// Trigger is why a key was reconciled. Of several that come before a reconcile, the first fresh one is kept.
type Trigger struct {
	Reason Reason
	// Change names the object or signal, for a Dependency. For the key's own object it has only the version.
	caches.Change
}

func (t Trigger) fresh() bool { return t.Reason != Initial && t.Reason != Resync }

func (t Trigger) String() string {
	switch {
	case t.Reason != Dependency:
		return string(t.Reason)
	case t.Name == "":
		return t.Kind + " changed"
	default:
		return t.Kind + " " + cache.NewObjectName(t.Namespace, t.Name).String() + " changed"
	}
}
