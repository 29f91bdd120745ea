package dependents

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// Conflicts is how long a write contends with other writers.
var Conflicts = wait.Backoff{Steps: 10, Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 1}

var errLastOwner = errors.New("its other owners no longer exist or are being deleted, so without this reference it would be collected; " +
	"remove their ownerReferences first")

// Mode says whether objects are written.
type Mode int

// The modes.
const (
	Write Mode = iota
	// Rehearse has the server judge each write, and store nothing.
	Rehearse
	// Read sends no write.
	Read
)

// Sweep says what to take off objects.
type Sweep struct {
	// Kinds are those in which an object's other owners are looked up.
	Kinds []Kind
	// Chosen picks the references to remove.
	Chosen func(metav1.OwnerReference) bool
	// Metadata, if set, returns the changes that go into the same write.
	Metadata     func(Object) Metadata
	Mode         Mode
	FieldManager string
}

// Metadata holds labels and annotations to set, or with a nil value to remove.
type Metadata struct {
	Labels      map[string]*string `json:"labels,omitempty"`
	Annotations map[string]*string `json:"annotations,omitempty"`
}

// Free sweeps the objects, and returns those that it freed. One that has been deleted meanwhile is neither freed nor a problem.
func (c *Client) Free(ctx context.Context, s Sweep, found []Object) (freed []Object, problems []string) {
	var (
		mu    sync.Mutex
		group errgroup.Group
	)
	group.SetLimit(Concurrency)
	for _, o := range found {
		group.Go(func() error {
			err := c.free(ctx, s, o)
			if c.vanished(ctx, o, err) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				problems = append(problems, fmt.Sprintf("cannot release %s: %v", o.Ref(), err))
			} else {
				freed = append(freed, o)
			}
			return nil
		})
	}
	_ = group.Wait()
	return freed, problems
}

// vanished tells a deleted object from an API that answers a patch with 404.
func (c *Client) vanished(ctx context.Context, o Object, patchErr error) bool {
	if !apierrors.IsNotFound(patchErr) {
		return false
	}
	_, err := c.Metadata.Resource(o.Kind.Resource).Namespace(o.Namespace).Get(ctx, o.Name, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}

type change struct {
	Metadata
	ResourceVersion string                  `json:"resourceVersion"`
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
}

func (c *Client) free(ctx context.Context, s Sweep, o Object) error {
	client := c.Metadata.Resource(o.Kind.Resource).Namespace(o.Namespace)
	options := metav1.PatchOptions{FieldManager: s.FieldManager}
	if s.Mode == Rehearse {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return retry.RetryOnConflict(Conflicts, func() error {
		next := change{ResourceVersion: o.ResourceVersion, OwnerReferences: slices.DeleteFunc(slices.Clone(o.OwnerReferences), s.Chosen)}
		if s.Metadata != nil {
			next.Metadata = s.Metadata(o)
		}
		switch kept := len(next.OwnerReferences); {
		case kept == len(o.OwnerReferences) && len(next.Labels)+len(next.Annotations) == 0:
			return nil
		case kept == 0:
			next.OwnerReferences = nil
		case kept < len(o.OwnerReferences):
			if err := c.survives(ctx, s.Kinds, o, next.OwnerReferences); err != nil {
				return err
			}
		}
		if s.Mode == Read {
			return nil
		}
		patch, err := json.Marshal(map[string]change{"metadata": next})
		if err != nil {
			return err
		}
		_, err = client.Patch(ctx, o.Name, types.MergePatchType, patch, options)
		if apierrors.IsConflict(err) {
			fresh, getErr := client.Get(ctx, o.Name, metav1.GetOptions{})
			if getErr != nil {
				return getErr
			}
			o.ObjectMeta = fresh.ObjectMeta
		}
		return err
	})
}

// survives returns nil only if one of the kept references is known to keep the object from the garbage collector.
func (c *Client) survives(ctx context.Context, kinds []Kind, o Object, kept []metav1.OwnerReference) error {
	verdict := errLastOwner
	for _, ref := range kept {
		gone, err := c.gone(ctx, kinds, o, ref)
		if err != nil {
			verdict = fmt.Errorf("cannot tell whether its other owner, %s %s, still exists: %w", ref.Kind, ref.Name, err)
		} else if !gone {
			return nil
		}
	}
	return verdict
}

// gone reports whether an owner is absent, or will take its dependents with it. An
// illegal reference stops it from judging a cluster-scoped object at all, so
// removing that reference would have the object collected when it next looks.
func (c *Client) gone(ctx context.Context, kinds []Kind, o Object, ref metav1.OwnerReference) (bool, error) {
	group := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group
	i := slices.IndexFunc(kinds, func(k Kind) bool { return k.Resource.Group == group && k.Name == ref.Kind })
	if i < 0 || kinds[i].Namespaced && !o.Kind.Namespaced {
		return false, nil
	}
	namespace := o.Namespace
	if !kinds[i].Namespaced {
		namespace = ""
	}
	owner, err := c.Metadata.Resource(kinds[i].Resource).Namespace(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	going := owner.DeletionTimestamp != nil && !slices.Contains(owner.Finalizers, metav1.FinalizerOrphanDependents)
	return owner.UID != ref.UID || going, nil
}
