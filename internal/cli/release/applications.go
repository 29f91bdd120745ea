package release

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"

	"github.com/trimtab-dev/trimtab/internal/cli/dependents"
	"github.com/trimtab-dev/trimtab/pkg/apis/app/v1beta1"
)

var (
	applications = v1beta1.SchemeGroupVersion.WithResource("applications")
	errGone      = errors.New("it was deleted during the release, so its objects may have been collected")
)

func adopts(app *unstructured.Unstructured) bool {
	on, _, _ := unstructured.NestedBool(app.Object, "spec", "addOwnerRef")
	return on
}

// choose fixes the Applications by UID.
func (r *releaser) choose(ctx context.Context) error {
	add := func(obj *unstructured.Unstructured) {
		app := &Application{Namespace: obj.GetNamespace(), Name: obj.GetName(), Released: []dependents.Ref{}}
		r.owners[obj.GetUID()], r.adopting = app, r.adopting || adopts(obj)
		r.report.Applications = append(r.report.Applications, app)
	}
	err := r.eachApplication(ctx, add)
	switch {
	case err == nil:
		return nil
	case !apierrors.IsNotFound(err):
		return fmt.Errorf("reading Applications: %w", err)
	}
	if _, err := r.cluster.Discovery.ServerResourcesForGroupVersion(applications.GroupVersion().String()); apierrors.IsNotFound(err) {
		return errors.New("the cluster does not serve app.k8s.io/v1beta1 Applications, the only kind that needs releasing")
	}
	return fmt.Errorf("no app.k8s.io Application %q in namespace %s", r.Name, r.Namespace)
}

func (r *releaser) eachApplication(ctx context.Context, visit func(*unstructured.Unstructured)) error {
	client := r.dynamic.Resource(applications).Namespace(r.Namespace)
	if r.Name != "" {
		obj, err := client.Get(ctx, r.Name, metav1.GetOptions{})
		if err == nil {
			visit(obj)
		}
		return err
	}
	return pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, opts)
	}).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if obj, ok := item.(*unstructured.Unstructured); ok {
			visit(obj)
		}
		return nil
	})
}

// turnOff reports whether any addOwnerRef was on. An Application that cannot be
// turned off keeps its references, which a controller would only put back.
func (r *releaser) turnOff(ctx context.Context) (changed bool) {
	for uid, app := range r.owners {
		err := retry.RetryOnConflict(dependents.Conflicts, func() error {
			wasOn, err := r.turnOffOne(ctx, uid, app)
			changed, app.TurnedOff = changed || wasOn, app.TurnedOff || wasOn
			return err
		})
		switch {
		case errors.Is(err, errGone) || apierrors.IsNotFound(err):
			// Its references are still removed: that may yet save an object.
			r.report.Problems = append(r.report.Problems, fmt.Sprintf("%s: %v", app, errGone))
		case err != nil:
			r.report.Problems = append(r.report.Problems, fmt.Sprintf("%s: cannot turn addOwnerRef off: %v", app, err))
			delete(r.owners, uid)
		}
	}
	return changed
}

func (r *releaser) turnOffOne(ctx context.Context, uid types.UID, app *Application) (bool, error) {
	client := r.dynamic.Resource(applications).Namespace(app.Namespace)
	obj, err := client.Get(ctx, app.Name, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	if obj.GetUID() != uid {
		return false, errGone
	}
	if obj.GetDeletionTimestamp() != nil {
		r.report.Problems = append(r.report.Problems,
			fmt.Sprintf("%s is already being deleted, so some of its objects may have been collected", app))
	}
	if on := adopts(obj); !on || r.DryRun {
		return on, nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"addOwnerRef":false}}`, obj.GetResourceVersion())
	_, err = client.Patch(ctx, app.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	return err == nil, err
}

// awaitController waits until each status describes the present spec. One
// Application's reconciles never overlap, so none that adopts is then running.
// A stopped controller cannot be told from a slow one, so the wait is bounded.
func (r *releaser) awaitController(ctx context.Context) {
	for _, app := range r.owners {
		app.Unconfirmed = true
	}
	_ = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, r.Patience, true, func(context.Context) (bool, error) {
		confirmed := 0
		err := r.eachApplication(ctx, func(obj *unstructured.Unstructured) {
			observed, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
			if app := r.owners[obj.GetUID()]; app != nil && observed == obj.GetGeneration() {
				app.Unconfirmed = false
				confirmed++
			}
		})
		return confirmed == len(r.owners), err
	})
}
