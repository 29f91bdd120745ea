package children

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// noVersion is one that no object has. An apply that carries it creates an absent object and conflicts with a present
// one, where a plain apply would merge into a stranger's object that the filtered cache cannot see.
const noVersion = "9223372036854775807"

// errReplaced means that the child has been deleted to make room for its new self.
var errReplaced = errors.New("replaced")

// apply brings one entry in line. Each write names the version that was judged, and a conflict judges it anew.
func (j *job) apply(ctx context.Context, w *wanted) error {
	for range tries {
		err := j.attempt(ctx, w)
		if !apierrors.IsConflict(err) && !errors.Is(err, errReplaced) {
			return err
		}
		obj, err := j.get(ctx, w.ref)
		if err != nil {
			return err
		}
		if w.live = nil; obj != nil && !j.owns(w.id, obj) {
			if obj, err = j.adopt(ctx, found{w.ref, obj}); err != nil && !apierrors.IsConflict(err) {
				return err
			}
		}
		w.live = obj
	}
	return errContended
}

func (j *job) attempt(ctx context.Context, w *wanted) error {
	if w.leaving() {
		// It is made again once it has gone. Its label may have gone before it.
		j.follow(ctx, w)
		return nil
	}
	m, desired, err := j.pending(w)
	if m == nil {
		return err
	}
	if err := j.write(ctx, w, m, desired.refer); err != nil {
		return err
	}
	j.prove(w, desired)
	return nil
}

// pending returns the manifest that an entry needs applied, or nil if it is settled.
func (j *job) pending(w *wanted) (*manifest, fingerprint, error) {
	desired := j.fingerprintOf(w, j.shouldRefer(w))
	if w.live != nil && j.proven(w, desired) {
		return nil, desired, nil
	}
	m, err := j.encode(w, desired.refer)
	if err != nil {
		return nil, desired, reconciler.Permanent(err)
	}
	if w.live != nil && j.settled(w, m) {
		j.prove(w, desired)
		return nil, desired, nil
	}
	return m, desired, nil
}

func (j *job) shouldRefer(w *wanted) bool {
	if j.cluster != "" || !j.owner.reaches(w.namespace) || protected(w.desired) {
		return false
	}
	return w.live == nil || !protected(w.live) && (!j.owner.terminating || j.refers(w.live))
}

func (j *job) write(ctx context.Context, w *wanted, m *manifest, refer bool) error {
	version := noVersion
	if w.live != nil {
		version = w.live.GetResourceVersion()
		// The garbage collector may have removed the reference, for an owner that leaves its children behind.
		if refer && !j.refers(w.live) {
			if err := j.confirm(ctx); err != nil {
				return err
			}
		}
	}
	request := j.conn.REST.Patch(types.ApplyPatchType).AbsPath(w.path()).Param("fieldManager", j.scope.Name).Param("force", "true")
	obj, err := j.send(ctx, w.ref, request.Body(m.body(version)))
	switch {
	case err == nil:
		w.live = obj
		return nil
	case w.live != nil && immutable(err):
		return j.replace(ctx, w, m, err)
	case apierrors.IsNotFound(err):
		// A missing namespace or CRD must not pass for an object that the reconciler looked for.
		return errors.New(err.Error())
	default:
		return err
	}
}

func (j *job) replace(ctx context.Context, w *wanted, m *manifest, cause error) error {
	if !w.replaceable || protected(w.live) || protected(w.desired) || w.container() {
		return reconciler.Permanent(fmt.Errorf("%w; undo the change, or have the object made anew, losing what it holds: kubectl delete %s",
			cause, w.kubectl()))
	}
	// The server validates and admits an object before it finds the name taken.
	request := j.conn.REST.Post().AbsPath(w.resource.Path(w.namespace, "")).Param("dryRun", metav1.DryRunAll)
	if _, err := j.do(ctx, w.ref, request.SetHeader("Content-Type", "application/json").Body(m.body(""))); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("it is kept, since its replacement would be refused: %w", err)
	}
	if err := j.confirm(ctx); err != nil {
		return err
	}
	if _, err := j.delete(ctx, found{w.ref, w.live}); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return errReplaced
}

// latest is the newest state of a child that the job knows, or nil.
func (j *job) latest(f found) kube.Object {
	if w := j.listed[f.id]; w != nil && w.scan != nil {
		return w.live
	}
	return f.obj
}
