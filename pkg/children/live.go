package children

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/inventory"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Outcome is what a sync did with a child, or what a plan expects it to do.
type Outcome string

// The outcomes of a listed child.
const (
	// Unchanged needed no write. That includes a Job that has finished and been removed.
	Unchanged Outcome = "Unchanged"
	Created   Outcome = "Created"
	// Updated includes repaired and adopted.
	Updated Outcome = "Updated"
	// Replaced was deleted for a change to an immutable field, and has been created again unless it is still terminating.
	Replaced Outcome = "Replaced"
	// Held was left alone because of [Hold] or [HoldMatching].
	Held Outcome = "Held"
	// Waiting waits for a cache, for its Namespace or CRD, or for its own deletion before it is recreated. A child that
	// is no longer listed waits for those that are.
	Waiting Outcome = "Waiting"
	// Conflict is an object that is not the owner's: see [ConflictError].
	Conflict Outcome = "Conflict"
	// Contested is repaired only with backoff: see [ContestedError]. It does not fail the sync.
	Contested Outcome = "Contested"
	// Forbidden lacks a permission: see [PermissionError].
	Forbidden Outcome = "Forbidden"
	// Immutable differs in a field that cannot change, and may not be replaced.
	Immutable Outcome = "Immutable"
	// Rejected is invalid, was denied by a quota or a policy, or lacks its namespace or its kind.
	Rejected Outcome = "Rejected"
	// Failed got a server error, or no answer.
	Failed Outcome = "Failed"
)

// The further outcomes of a child that is no longer listed.
const (
	Pruned Outcome = "Pruned"
	// Deleting has been deleted, and waits for its finalizers. The owner is reconciled again when it goes.
	Deleting Outcome = "Deleting"
	// Retained stays because it holds data, is protected, or contains a child that stays.
	Retained Outcome = "Retained"
)

// Live has a child for each object given to [Set.Sync], in their order, and then the set's other children.
type Live []Child

// Child is what a sync knows of one child.
type Child struct {
	Kind            schema.GroupVersionKind
	Namespace, Name string
	// Object is the live one, in the Go type that was listed, or nil if the owner has none. It is shared with a cache,
	// and must not be changed. For a child that was just pruned it is the last state.
	Object  reconciler.Object
	Outcome Outcome
	// Err is why it could not be applied or pruned, or is contested.
	Err error
	// Unlisted is set for a child that was not among the given objects.
	Unlisted bool
	// Held is set for a child that [Hold] or [HoldMatching] covers.
	Held bool
	// Settled is whether the child is as it was listed.
	Settled bool
	// Finished is set for a Job that has run with the listed spec. Object is nil once it has been removed.
	Finished bool
	// Result is set by [Preview.Plan] for a child that it would create or update: the object as it would be stored.
	Result reconciler.Object

	// session is nil in a literal.
	session *session
	scan    *scan
	note    *note
	job     inventory.JobState
}

func (c *Child) id() ownership.ID {
	return ownership.ID{Kind: c.Kind.GroupKind(), Namespace: c.Namespace, Name: c.Name}
}

// leaving reports whether the child is neither listed nor held.
func (c *Child) leaving() bool { return c.Unlisted && !c.Held }

// Get returns the first listed or held child that exists, and has a Go type and a name.
func Get[T reconciler.Object](live Live, name string) (obj T, ok bool) {
	for i := range live {
		if typed, ok := live[i].Object.(T); ok && live[i].Name == name && !live[i].leaving() {
			return typed, true
		}
	}
	return obj, false
}
