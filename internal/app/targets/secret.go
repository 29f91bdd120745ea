package targets

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const defaultKey = "kubeconfig"

// Named narrows an informer to the objects of one name.
func Named(name string) watch.Option {
	return watch.Fields(fields.OneTermEqualSelector(metav1.ObjectNameField, name).String())
}

// Secret is a tracked read through a watch on that one Secret, so that the process holds no other's data.
func Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	return watch.For(ctx, watch.Typed[*corev1.Secret](ctx, watch.Namespaces(namespace), Named(name))).Get(ctx, namespace, name)
}

func kubeconfigOf(ctx context.Context, target *v1alpha1.Target) ([]byte, error) {
	if target.Name == v1alpha1.LocalCluster {
		return nil, unavailable("NameReserved", "the name %q stands for the controller's own cluster: give the Target another", target.Name)
	}
	ref := target.Spec.KubeconfigSecretRef
	secret, err := Secret(ctx, target.Namespace, ref.Name)
	if apierrors.IsNotFound(err) {
		return nil, unavailable(reasonSecretMissing, "Secret %s does not exist", ref.Name)
	}
	if err != nil {
		return nil, err
	}
	return KubeconfigIn(secret, target)
}

// KubeconfigIn returns a Target's kubeconfig from the Secret that it names.
func KubeconfigIn(secret *corev1.Secret, target *v1alpha1.Target) ([]byte, error) {
	ref := target.Spec.KubeconfigSecretRef
	key := ref.Key
	if key == "" {
		if key = defaultKey; len(secret.Data) == 1 {
			key = slices.Collect(maps.Keys(secret.Data))[0]
		}
	}
	kubeconfig, ok := secret.Data[key]
	if !ok {
		return nil, unavailable("KeyMissing", "Secret %s has no key %q: set kubeconfigSecretRef.key to one of [%s]",
			ref.Name, key, Few(slices.Sorted(maps.Keys(secret.Data))))
	}
	return kubeconfig, nil
}

func asUnavailable(err error) *Unavailable {
	u, _ := errors.AsType[*Unavailable](err)
	return u
}
