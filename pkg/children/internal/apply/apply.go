// Package apply makes one live object what its desired object says, in a cluster that has other writers. A field is
// ours and is repaired, or another's and is left alone, or contested and is repaired with backoff.
package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/fields"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Action is what was done to a child, or would be.
type Action uint8

// The actions. One that failed is that which was tried.
const (
	None Action = iota
	Create
	Update
	Replace
	// Wait is for a child that is terminating, and Conflict for an object that is not the owner's.
	Wait
	Conflict
)

// Result is what became of one child.
type Result struct {
	Action Action
	// Live is nil if the owner has no such object.
	Live kube.Object
	Err  error

	Adopted bool
	// Foreign is the object of a Conflict, or an adopted one as it was. Holder names what else has it, if anything does.
	Foreign kube.Object
	Holder  string
	// Repaired names the fields that had drifted, and Removed those of others that kept the child from being valid.
	Repaired, Removed []string
	// Contested is how long until a contested child is next looked at, and zero for any other.
	Contested time.Duration
	History   History
}

// Applier applies the children of one scope. It is safe for concurrent use.
type Applier struct {
	Scope  *ownership.Scope
	Client client.Client
	// Confirm fails if the owner has changed on the server. It precedes each step that could cost an object.
	Confirm func(context.Context) error
	// Exists reports whether another owner does.
	Exists func(context.Context, *ownership.Owner) (bool, error)
	// Predecessors are the UIDs that the owner had before it was restored from a backup.
	Predecessors []types.UID
}

// Known is what the caller knows of a child.
type Known struct {
	// Live is nil if the cache has no such object.
	Live    kube.Object
	History History
	// AssumedAbsent is set if the desired object may have been computed from the child's absence.
	AssumedAbsent bool
}

// ErrNotAbsent ends an apply that was based on an absence which proved wrong.
var ErrNotAbsent = fmt.Errorf("it exists, although Peek did not find it: %w", kube.ErrStale)

// task is the apply of one child.
type task struct {
	*Applier
	*Desired
	Result
	// whole is Live with every manager's fields, or nil if it has not been read in this version.
	whole *unstructured.Unstructured
}

// errReread asks for the object to be read and compared again.
var errReread = errors.New("the object has changed")

// Apply brings a child in line. Each write names the version that was compared, and a conflict compares it again.
func (a *Applier) Apply(ctx context.Context, d *Desired, known Known) Result {
	t := &task{Applier: a, Desired: d, Result: Result{Live: known.Live, History: known.History}}
	t.Err = t.run(ctx, known.AssumedAbsent)
	if t.whole != nil && t.Live == kube.Object(t.whole) {
		client.Trim(a.Scope.Controller, t.Live)
	}
	return t.Result
}

func (t *task) run(ctx context.Context, assumedAbsent bool) error {
	// A child that is being fought over may only have lost its label, and a create would be one more write.
	read := t.Live == nil && !t.History.IsZero()
	for range client.Attempts + 1 {
		var err error
		if read {
			err = t.read(ctx, assumedAbsent)
		}
		if err == nil && t.Action != Conflict {
			err = t.attempt(ctx)
		}
		if read = apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, errReread); !read {
			return err
		}
	}
	return client.ErrContended
}

func (t *task) read(ctx context.Context, assumedAbsent bool) error {
	obj, err := t.Client.Get(ctx, t.Ref)
	if err != nil {
		return err
	}
	t.Live, t.whole = nil, nil
	switch {
	case obj == nil:
		return nil
	case assumedAbsent:
		return ErrNotAbsent
	case !t.Scope.Owns(t.ID, obj):
		return t.adopt(ctx, obj)
	}
	t.Live, t.whole = obj, obj
	return nil
}

// readWhole sets whole, or fails with errReread if Live is out of date.
func (t *task) readWhole(ctx context.Context) error {
	if t.whole != nil {
		return nil
	}
	obj, err := t.Client.Get(ctx, t.Ref)
	if err == nil && (obj == nil || obj.GetResourceVersion() != t.Live.GetResourceVersion()) {
		return errReread
	}
	t.whole = obj
	return err
}

func (t *task) attempt(ctx context.Context) error {
	if t.Live == nil {
		if t.Action != Replace {
			t.Action = Create
		}
		return t.create(ctx)
	}
	if ownership.Terminating(t.Live) {
		if t.Action != Replace {
			t.Action = Wait
		}
		return nil
	}
	c, err := newComparison(t.Scope, t.Desired, t.Live)
	if err != nil {
		return reconciler.Permanent(err)
	}
	t.Action = None
	outdated, drift := c.difference()
	switch {
	case t.Adopted || outdated && c.hasDigest():
		t.Action = Update
		return t.update(ctx, c)
	case outdated:
		// A writer that replaces all the annotations may do so every time.
		return t.repair(ctx, c, append(c.drift(c.enforced()), digestPath))
	case len(drift) > 0:
		return t.repair(ctx, c, drift)
	}
	t.Contested = t.History.settling(time.Now())
	return nil
}

func (t *task) repair(ctx context.Context, c *comparison, drift []fields.Path) error {
	if t.Contested = t.History.drifted(time.Now()); t.Contested > 0 {
		return nil
	}
	// The cache has only our own managedFields.
	if err := t.readWhole(ctx); err != nil {
		return err
	}
	field, manager := t.blame(drift[0])
	was := t.Live.GetResourceVersion()
	t.Action = Update
	if err := t.update(ctx, c); err != nil || t.Client.DryRun {
		return err
	}
	if t.Live.GetResourceVersion() == was {
		t.Action = None
		return nil
	}
	t.Repaired = []string{field}
	for _, path := range drift[1:] {
		if name := fields.Format(path); name != field && !strings.HasPrefix(name, field+".") {
			t.Repaired = append(t.Repaired, name)
		}
	}
	t.History.repaired(time.Now(), field, manager)
	t.Contested = t.History.settling(time.Now())
	return nil
}

// blame returns the manager that has taken a field, and the field as that manager owns it.
func (t *task) blame(path fields.Path) (field, manager string) {
	for _, entry := range t.whole.GetManagedFields() {
		if owned := fields.Covering(fields.Union(entry), path); owned != nil && !ownership.IsManager(t.Scope.Controller, entry) {
			return fields.Format(owned), entry.Manager
		}
	}
	return fields.Format(path), ""
}

// Predict tells what Apply would do to a live child, without a request.
func Predict(scope *ownership.Scope, d *Desired, live kube.Object) (Action, error) {
	c, err := newComparison(scope, d, live)
	if err != nil {
		return None, reconciler.Permanent(err)
	}
	switch outdated, drift := c.difference(); {
	case outdated && d.Kind == ownership.Job && c.changed("template") && mayReplace(scope, d, live):
		return Replace, nil
	case outdated || len(drift) > 0:
		return Update, nil
	}
	return None, nil
}
