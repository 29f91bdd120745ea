package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// setUpSecrets is the part of a kubebuilder main.go that concerns one controller. This file imports nothing of Trimtab.
func setUpSecrets(_ context.Context, mgr ctrl.Manager) error {
	return (&SecretReconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)
}

// SecretReconciler counts a Secret's keys.
type SecretReconciler struct {
	client.Client
}

// SetupWithManager is as kubebuilder writes it.
func (r *SecretReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&corev1.Secret{}).Complete(r)
}

// Reconcile implements controller-runtime's Reconciler.
func (r *SecretReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var secret corev1.Secret
	if err := r.Get(ctx, req.NamespacedName, &secret); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return ctrl.Result{}, note(ctx, "controller-runtime", &secret, len(secret.Data), func(patch []byte) error {
		return r.Patch(ctx, &secret, client.RawPatch(types.MergePatchType, patch))
	})
}
