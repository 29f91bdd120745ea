package remoteresource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// parcel is what goes to each cluster. It is shared among them, and not changed once packed.
type parcel struct {
	owner    *v1alpha1.RemoteResource
	manifest *unstructured.Unstructured
	// secrets go first, so that a workload finds them. missing names those that do not exist here.
	secrets []reconciler.Object
	missing []string
	// keep is set if nothing may be deleted.
	keep bool
	// tenants is nil unless the owner has delivered a Namespace or CRD.
	tenants tenants
}

func pack(ctx context.Context, resource *v1alpha1.RemoteResource) (*parcel, error) {
	manifest, err := parse(resource)
	if err != nil {
		resource.Status.Manage().MarkFalse(apis.ConditionReady, "InvalidManifest", "%s", targets.Brief("spec.manifest: "+err.Error()))
		return nil, reconciler.Permanent(fmt.Errorf("spec.manifest: %w", err))
	}
	p := &parcel{owner: resource, manifest: manifest, keep: !deletes(resource)}
	if resource.Spec.Policy == v1alpha1.PolicyObserveOnly {
		return p, nil
	}
	p.protect(manifest)
	for _, ref := range resource.Spec.Secrets {
		remote := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: manifest.GetNamespace(), Name: cmp.Or(ref.RemoteName, ref.Name)}}
		switch source, err := targets.Secret(ctx, resource.Namespace, ref.Name); {
		case apierrors.IsNotFound(err):
			// A copy that is in use outlasts its source.
			p.secrets, p.missing = append(p.secrets, children.Hold(remote)), append(p.missing, ref.Name)
		case err != nil:
			return nil, err
		default:
			// The other cluster would fill a token Secret with its own account's token, or delete it for want of one.
			if remote.Type, remote.Data = source.Type, source.Data; source.Type == corev1.SecretTypeServiceAccountToken {
				remote.Type = corev1.SecretTypeOpaque
			}
			p.protect(remote)
			// A Secret's type is immutable, and a copy holds nothing that would be lost.
			p.secrets = append(p.secrets, children.Replaceable(remote))
		}
	}
	return p, nil
}

// protect annotates an object that is to stay, so that it does even if the policy changes after it has been left behind.
func (p *parcel) protect(obj metav1.Object) {
	if p.keep {
		obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{children.PruneAnnotation: children.PruneDisabled}))
	}
}

// parse gives the manifest a namespace, which a cluster-scoped kind ignores. No error quotes more than its identity.
func parse(resource *v1alpha1.RemoteResource) (*unstructured.Unstructured, error) {
	manifest := &unstructured.Unstructured{}
	if kjson.Unmarshal(resource.Spec.Manifest.Raw, &manifest.Object) != nil {
		return nil, errors.New("it is not an object")
	}
	version, err := schema.ParseGroupVersion(manifest.GetAPIVersion())
	switch {
	case manifest.GetAPIVersion() == "" || manifest.GetKind() == "":
		return nil, errors.New("it needs an apiVersion and a kind")
	case err != nil || len(validation.IsDNS1123Label(version.Version)) > 0 || version.Group != "" && len(validation.IsDNS1123Subdomain(version.Group)) > 0:
		return nil, fmt.Errorf("%q is not an apiVersion, such as v1 or apps/v1", manifest.GetAPIVersion())
	case strings.HasSuffix(manifest.GetKind(), "List") && manifest.IsList():
		return nil, errors.New("it is a list: make one RemoteResource for each item")
	case manifest.GetName() == "":
		return nil, errors.New("it needs a metadata.name, as text")
	}
	// The accessors pass over a value of the wrong type, which would be dropped without a word.
	metadata, _ := manifest.Object["metadata"].(map[string]any)
	if _, ok := metadata["namespace"].(string); !ok && metadata["namespace"] != nil {
		return nil, errors.New("metadata.namespace must be text: put it in quotes")
	}
	if _, _, err := unstructured.NestedNullCoercingStringMap(metadata, "annotations"); err != nil {
		return nil, errors.New("each of metadata.annotations must be text: put numbers and booleans in quotes")
	}
	manifest.SetNamespace(cmp.Or(manifest.GetNamespace(), resource.Namespace))
	// An owner's UID means nothing in another cluster, whose garbage collector would delete the object again and again.
	manifest.SetOwnerReferences(nil)
	return manifest, nil
}
