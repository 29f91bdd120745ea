package sigapp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"knative.dev/pkg/logging"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/pkg/apis/app/v1beta1"
	appclient "github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned/typed/app/v1beta1"
)

// batchSize is how many objects are patched at once.
const batchSize = 16

// errForeign stands in for a failure that would tell a tenant about an object outside its namespace.
var errForeign = errors.New("an illegal reference from outside the namespace could not be removed: see the controller's log")

// edit gives one version of one object a new list of owners.
type edit struct {
	membership.Member
	resource schema.GroupVersionResource
	refs     []metav1.OwnerReference
	// foreign is set outside the Application's namespace.
	foreign bool
}

func editOf(s selection, m membership.Member, refs []metav1.OwnerReference) edit {
	kind, _ := s.catalog.Lookup(m.GroupKind)
	return edit{m, kind.Resource(), refs, m.Namespace != s.app.Namespace}
}

// editor makes the controller's only writes to components. One object that fails does not block the others.
type editor struct {
	apps    appclient.AppV1beta1Interface
	objects metadata.Interface
}

func (w editor) release(ctx context.Context, edits []edit) (failure error) {
	for batch := range slices.Chunk(edits, batchSize) {
		_, err := each(ctx, batch, w.setOwners)
		failure = cmp.Or(failure, err)
	}
	return failure
}

// adopt asks the server about the Application before and after each batch. The cache may not show yet that it was
// released, or deleted with --cascade=orphan, and a reference added after that would cost the object.
func (w editor) adopt(ctx context.Context, app *v1beta1.Application, edits []edit) (failure error) {
	if len(edits) == 0 {
		return nil
	}
	if current, err := w.current(ctx, app); !current {
		return err
	}
	for batch := range slices.Chunk(edits, batchSize) {
		made, err := each(ctx, batch, w.setOwners)
		failure = cmp.Or(failure, err)
		current, err := w.current(ctx, app)
		if err == nil && !current {
			_, err = each(ctx, made, w.undo)
		}
		if !current {
			return cmp.Or(failure, err)
		}
	}
	return failure
}

// current reports whether the Application still exists and asks for the same adoptions. If not, an event will follow.
func (w editor) current(ctx context.Context, app *v1beta1.Application) (bool, error) {
	live, err := w.apps.Applications(app.Namespace).Get(ctx, app.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("checking that the Application still exists: %w", err)
	}
	return live.UID == app.UID && live.DeletionTimestamp == nil && live.Spec.AddOwnerRef &&
		equality.Semantic.DeepEqual(live.Spec.Selector, app.Spec.Selector) && slices.Equal(live.Spec.ComponentKinds, app.Spec.ComponentKinds), nil
}

func (w editor) setOwners(ctx context.Context, e edit) error {
	type fields struct {
		ResourceVersion string                  `json:"resourceVersion"`
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
	}
	patch, err := json.Marshal(map[string]fields{"metadata": {e.Object.GetResourceVersion(), e.refs}})
	if err != nil {
		return err
	}
	return w.patch(ctx, e, types.MergePatchType, patch)
}

// undo takes back an adoption, if it was made. The reference was put last, and moves up if another is removed.
func (w editor) undo(ctx context.Context, e edit) error {
	const format = `[{"op":"test","path":"/metadata/ownerReferences/%d/uid","value":%q},{"op":"remove","path":"/metadata/ownerReferences/%[1]d"}]`
	last := len(e.refs) - 1
	for i := last; i >= 0; i-- {
		if err := w.patch(ctx, e, types.JSONPatchType, fmt.Appendf(nil, format, i, e.refs[last].UID)); !apierrors.IsInvalid(err) {
			return err
		}
	}
	return nil // The reference is not there.
}

func (w editor) patch(ctx context.Context, e edit, format types.PatchType, patch []byte) error {
	_, err := w.objects.Resource(e.resource).Namespace(e.Namespace).Patch(ctx, e.Name, format, patch, metav1.PatchOptions{FieldManager: name})
	return err
}

// each runs a batch at once, and returns the first failure and the edits that may have been made: a write can commit
// and lose its reply. An object that has changed or gone is no failure: its event runs the Application again.
func each(ctx context.Context, batch []edit, do func(context.Context, edit) error) (made []edit, failure error) {
	errs := make([]error, len(batch))
	var running sync.WaitGroup
	for i, e := range batch {
		running.Go(func() { errs[i] = do(ctx, e) })
	}
	running.Wait()
	for i, err := range errs {
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			continue
		}
		e := batch[i]
		made = append(made, e)
		switch {
		case err == nil:
		case e.foreign:
			logging.FromContext(ctx).Warnw("Cannot remove an illegal ownerReference", zap.Stringer("object", e.Ref), zap.Error(err))
			failure = cmp.Or(failure, errForeign)
		default:
			failure = cmp.Or(failure, fmt.Errorf("changing the ownerReferences of %s: %w", e.Ref, err))
		}
	}
	return made, failure
}
