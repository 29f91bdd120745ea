package guard

import (
	"context"
	"errors"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubeclient "knative.dev/pkg/client/injection/kube/client"

	appv1beta1 "github.com/trimtab-dev/trimtab/pkg/apis/app/v1beta1"
	applicationinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/application"
	bindinginformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/applicationbinding"
	resourceinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/remoteresource"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const controllerName = "deletion-guard"

var crdKind = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

// Controller keeps each policy for as long as it is needed. Its keys are the two CRDs of Applications.
var Controller = controller.Define(controllerName, func(ctx context.Context) (*controller.Controller, error) {
	api := kubeclient.Get(ctx).AdmissionregistrationV1()
	r := &guardReconciler{
		policies: newStore(ctx, api.ValidatingAdmissionPolicies(), func(want, live *registrationv1.ValidatingAdmissionPolicy) bool {
			return equality.Semantic.DeepDerivative(want.Spec, live.Spec)
		}),
		bindings: newStore(ctx, api.ValidatingAdmissionPolicyBindings(), func(want, live *registrationv1.ValidatingAdmissionPolicyBinding) bool {
			return equality.Semantic.DeepDerivative(want.Spec, live.Spec)
		}),
		owners: []func(context.Context) (bool, error){
			anyOf(watch.For(ctx, applicationinformer.Get(ctx))),
			anyOf(watch.For(ctx, bindinginformer.Get(ctx))),
			anyOf(watch.For(ctx, resourceinformer.Get(ctx))),
		},
	}
	return controller.New(ctx, watch.Metadata(ctx, crdKind), r, controller.Foreign())
})

type guardReconciler struct {
	policies store[*registrationv1.ValidatingAdmissionPolicy]
	bindings store[*registrationv1.ValidatingAdmissionPolicyBinding]
	// owners each report whether one kind that owns workloads has an object.
	owners []func(context.Context) (bool, error)
}

// Reconcile removes a policy only when it has seen that nothing needs it. A read that fails leaves it in place.
func (r *guardReconciler) Reconcile(ctx context.Context, crd *metav1.PartialObjectMetadata) error {
	switch crd.Name {
	case applicationsCRD:
		for _, exists := range r.owners {
			if found, err := exists(ctx); err != nil {
				return err
			} else if found {
				return r.apply(ctx, installation)
			}
		}
		return r.remove(ctx, installation)
	case sigAppCRD:
		apps, err := watch.For(ctx, watch.Typed[*appv1beta1.Application](ctx)).When(watch.GenerationChanged).List(ctx, "", nil)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(apps, func(app *appv1beta1.Application) bool { return app.Spec.AddOwnerRef }) {
			return r.apply(ctx, sigApp)
		}
		return r.remove(ctx, sigApp)
	}
	return nil
}

func (r *guardReconciler) apply(ctx context.Context, p policy) error {
	return errors.Join(r.policies.apply(ctx, p.definition()), r.bindings.apply(ctx, p.binding()))
}

func (r *guardReconciler) remove(ctx context.Context, p policy) error {
	return errors.Join(r.bindings.remove(ctx, p.name), r.policies.remove(ctx, p.name))
}

// anyOf remembers one object, and lists again only when that has gone, so the others come and go at no cost.
func anyOf[T reconciler.Object](lister watch.Lister[T]) func(context.Context) (bool, error) {
	lister = lister.When(func(T, T) bool { return false })
	var namespace, name string
	return func(ctx context.Context) (bool, error) {
		if name != "" {
			if _, err := lister.Get(ctx, namespace, name); !apierrors.IsNotFound(err) {
				return err == nil, err
			}
		}
		all, err := lister.List(ctx, "", nil)
		if len(all) > 0 {
			namespace, name = all[len(all)-1].GetNamespace(), all[len(all)-1].GetName()
		}
		return len(all) > 0, err
	}
}
