package rollout

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/internal/app/rollout"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// owner is the Application or binding that an ApplicationDeployment governs.
type owner struct {
	// absent is the outcome if it governs nothing, and then the rest is empty.
	absent   *rollout.Outcome
	uid      types.UID
	delivery *v1alpha1.Delivery
	// namespace is where the components go. account is empty for a binding whose Application has gone.
	namespace, account string
	suspended          bool
}

func (r *stepper) ownerOf(ctx context.Context, d *v1alpha1.ApplicationDeployment) (owner, error) {
	o := owner{namespace: d.Namespace}
	name, application := "Application "+d.Spec.Application, d.Spec.Application
	var object reconciler.Object
	if d.Spec.Binding != "" {
		name = "ApplicationBinding " + d.Spec.Binding
		binding, err := r.bindings.Get(ctx, d.Namespace, d.Spec.Binding)
		if apierrors.IsNotFound(err) {
			return absent("OwnerNotFound", "%s does not exist", name), nil
		} else if err != nil {
			return o, err
		}
		object, application = binding, binding.Spec.Application
		o.suspended = binding.Spec.Suspend
		o.delivery, o.namespace = &binding.Status.Delivery, cmp.Or(binding.Spec.Namespace, d.Namespace)
	}
	switch app, err := r.applications.Get(ctx, d.Namespace, application); {
	case err == nil:
		o.suspended = o.suspended || app.Spec.Suspend
		if o.account = cmp.Or(app.Spec.ServiceAccountName, "default"); object == nil {
			object, o.delivery = app, &app.Status.Delivery
		}
	case !apierrors.IsNotFound(err):
		return o, err
	case object == nil:
		return absent("OwnerNotFound", "%s does not exist", name), nil
	}
	if object.GetDeletionTimestamp() != nil {
		return absent("OwnerNotFound", "%s is being deleted", name), nil
	}
	o.uid = object.GetUID()
	governor, err := r.planner.Governor(ctx, object)
	if governor != nil && governor.Name != d.Name {
		return absent("Conflict", "ApplicationDeployment %s already governs %s: delete one of the two", governor.Name, name), nil
	}
	return o, err
}

func absent(reason, format string, args ...any) owner {
	return owner{absent: &rollout.Outcome{Ready: corev1.ConditionFalse, Reason: reason, Message: fmt.Sprintf(format, args...), Removable: true}}
}
