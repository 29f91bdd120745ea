package uninstall

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/trimtab-dev/trimtab/internal/cli/dependents"
	"github.com/trimtab-dev/trimtab/pkg/children"
)

// owner is an object of one of Trimtab's kinds.
type owner struct {
	dependents.Object
	whole *unstructured.Unstructured
	// swept is set if it is being deleted only because its CRD is.
	swept bool
}

// unwanted reports whether its user has deleted it.
func (o owner) unwanted() bool { return o.DeletionTimestamp != nil && !o.swept }

func objectsOf(owners []owner) []dependents.Object {
	objs := make([]dependents.Object, len(owners))
	for i, o := range owners {
		objs[i] = o.Object
	}
	return objs
}

func (u *Uninstaller) owners(ctx context.Context) (all []owner, err error) {
	for _, crd := range u.parts {
		if crd.role != defining {
			continue
		}
		err := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			return u.dynamic.Resource(crd.defines.Resource).List(ctx, opts)
		}).EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
			if obj, ok := item.(*unstructured.Unstructured); ok {
				obj.SetManagedFields(nil)
				swept := crd.DeletionTimestamp != nil && !obj.GetDeletionTimestamp().Before(crd.DeletionTimestamp)
				all = append(all, owner{objectOf(crd.defines, obj), obj, swept})
			}
			return nil
		})
		// An earlier run may have deleted the CRD a moment ago.
		if err != nil && (!apierrors.IsNotFound(err) || crd.DeletionTimestamp == nil) {
			return nil, fmt.Errorf("listing %s: %w", crd.Name, err)
		}
	}
	return all, nil
}

// deleteOwners goes on until none is left, so one that is edited meanwhile is saved again.
func (u *Uninstaller) deleteOwners(ctx context.Context, save Save) error {
	var orphaning sync.Map
	return u.await(ctx, func() (pending []string, err error) {
		if err := u.stopped(ctx); err != nil {
			return nil, err
		}
		owners, err := u.owners(ctx)
		if err != nil {
			return nil, err
		}
		if rearmed := armed(owners); len(rearmed) > 0 {
			return nil, stillArmed(rearmed[0])
		}
		if copies := portable(owners); save != nil && len(copies) > 0 {
			if err := save(copies); err != nil {
				return nil, err
			}
		}
		for _, o := range owners {
			pending = append(pending, lingering(o.Object))
		}
		return pending, each(objectsOf(owners), func(o dependents.Object) error {
			if _, asked := orphaning.Load(o.UID); asked {
				return nil
			}
			// The version is the one that was saved, and found unarmed. This also turns a deletion that is under way into an
			// orphaning one.
			removed, err := u.remove(ctx, o, metav1.DeleteOptions{
				PropagationPolicy: new(metav1.DeletePropagationOrphan),
				Preconditions:     &metav1.Preconditions{UID: &o.UID, ResourceVersion: &o.ResourceVersion},
			})
			if !removed {
				return err
			}
			orphaning.Store(o.UID, true)
			if o.DeletionTimestamp == nil {
				return nil
			}
			return u.dropFinalizers(ctx, o, nil)
		})
	})
}

// serves reports whether objects of a kind go on working after their deletion, for as long as they are in use.
func serves(kind string) bool { return kind == "Target" || strings.HasSuffix(kind, "Definition") }

// portable returns the owners as they can be applied again, without those that their users have deleted.
func portable(owners []owner) (copies []*unstructured.Unstructured) {
	for _, o := range owners {
		if o.unwanted() && !serves(o.Kind.Name) {
			continue
		}
		c := &unstructured.Unstructured{Object: maps.Clone(o.whole.Object)}
		delete(c.Object, "metadata")
		delete(c.Object, "status")
		c.SetNamespace(o.Namespace)
		c.SetName(o.Name)
		c.SetLabels(o.Labels)
		annotations := maps.Clone(o.Annotations)
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		// A new Placement starts from the clusters in its members' inventories, so that nothing moves.
		if len(children.ClustersOf(o.whole)) == 0 {
			delete(annotations, inventoryPrefix+makers[o.Kind.Name])
		}
		if len(annotations) > 0 {
			c.SetAnnotations(annotations)
		}
		copies = append(copies, c)
	}
	return copies
}

// attempt does something to every object, several at once, and returns the failures.
func attempt(objs []dependents.Object, do func(dependents.Object) error) []string {
	failures := make([]string, len(objs))
	var workers errgroup.Group
	workers.SetLimit(dependents.Concurrency)
	for i, o := range objs {
		workers.Go(func() error {
			if err := do(o); err != nil {
				failures[i] = err.Error()
			}
			return nil
		})
	}
	_ = workers.Wait()
	return slices.DeleteFunc(failures, func(failure string) bool { return failure == "" })
}

func each(objs []dependents.Object, do func(dependents.Object) error) error {
	return joined(attempt(objs, do))
}
