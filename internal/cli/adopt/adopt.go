// Package adopt hands a Helm release over to an Application.
//
//   - [Read] writes nothing, and [Takeover.HandOver] deletes and restarts nothing of the release.
//   - Helm has lost its records before any object is handed over, so it can never delete what Trimtab owns.
//   - A handover that was interrupted can be repeated.
package adopt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/app/release"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/helm"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
)

// Options name a release, and say what its record does not.
type Options struct {
	Namespace, Release string
	// Repository has the chart, or else Chart is its archive. With neither, it is taken from the record.
	Repository     string
	Chart          []byte
	ServiceAccount string
}

func (o Options) valuesSecret() string { return o.Release + "-adopted-values" }

// Takeover is a release that can be handed over.
type Takeover struct {
	// Documents are for the user to keep and apply.
	Documents []runtime.Object
	// Objects are those that will be handed over.
	Objects []render.Lookup
	// Notes are what the user should know first.
	Notes []string

	options Options
	release *helmrelease.Release
	records []corev1.Secret
	private map[string]any
	site    *release.Site
	secrets corev1client.SecretInterface
	clients []dynamic.ResourceInterface
}

// Read finds a release and its objects.
func Read(ctx context.Context, config *rest.Config, o Options) (*Takeover, error) {
	if len(validation.IsDNS1123Label(o.Release)) > 0 {
		return nil, fmt.Errorf("invalid release name %q: a component's must be at most 63 lower-case letters, digits and '-'", o.Release)
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	t := &Takeover{options: o, secrets: core.Secrets(o.Namespace)}
	if t.records, err = readRecords(ctx, t.secrets, o.Release); err != nil {
		return nil, err
	}
	if len(t.records) == 0 {
		return nil, fmt.Errorf("there is no Helm release %s in namespace %s", o.Release, o.Namespace)
	}
	if t.release, err = decode(t.records[len(t.records)-1]); err != nil {
		return nil, err
	}
	if status := t.release.Info.Status.String(); status != "deployed" {
		return nil, fmt.Errorf("the release %s is %s: finish it, or roll it back, with Helm first", o.Release, status)
	}
	objects, err := helm.Objects(t.release.Manifest)
	if err != nil {
		return nil, fmt.Errorf("the release's manifest: %w", err)
	}
	if t.Documents, t.private, err = describe(t.release, objects, o); err != nil {
		return nil, err
	}
	if len(t.private) > 0 {
		t.Notes = append(t.Notes, "passwords and nulls among the values are not printed: the handover puts them in the Secret "+o.valuesSecret())
	}
	owner := release.Owner{Kind: "Application", Namespace: o.Namespace, Name: o.Release}
	if t.site, err = release.NewSite(owner, v1alpha1.LocalCluster, config, config, nil); err != nil {
		return nil, err
	}
	return t, t.findObjects(ctx, objects)
}

func (t *Takeover) findObjects(ctx context.Context, objects []*unstructured.Unstructured) error {
	o := t.options
	for _, obj := range objects {
		id := render.LookupOf(obj, o.Namespace)
		client, err := t.site.Client(ctx, id)
		var live *unstructured.Unstructured
		if err == nil {
			live, err = client.Get(ctx, id.Name, metav1.GetOptions{})
		}
		if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
			t.Notes = append(t.Notes, fmt.Sprintf("%s does not exist, and will be created", id))
			continue
		} else if err != nil {
			return err
		}
		switch annotations := live.GetAnnotations(); {
		case annotations[release.HelmNameAnnotation] == o.Release && annotations[release.HelmNamespaceAnnotation] == o.Namespace:
			id.Namespace = live.GetNamespace()
			t.Objects, t.clients = append(t.Objects, id), append(t.clients, client)
		case annotations[children.AdoptAnnotation] == "" && live.GetLabels()[render.LabelComponent] != o.Release:
			t.Notes = append(t.Notes, fmt.Sprintf("%s is no longer the release's, and is left as it is", id))
		}
	}
	return nil
}

// HandOver takes the release from Helm. The Application then takes the objects, whether it is applied before or after.
func (t *Takeover) HandOver(ctx context.Context) error {
	o := t.options
	if err := t.storeValues(ctx); err != nil {
		return err
	}
	if err := t.site.Adopt(ctx, o.Release, t.release.Version, t.release.Chart.Metadata.Version, t.release.Config); err != nil {
		return err
	}
	for _, record := range t.records {
		if err := hide(ctx, t.secrets, record); err != nil {
			return err
		}
	}
	// Without its annotations, a later `helm install` refuses an object.
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": map[string]any{
		children.AdoptAnnotation: o.Namespace + "/" + o.Release, release.HelmNameAnnotation: nil, release.HelmNamespaceAnnotation: nil,
	}}})
	errs := []error{err}
	for i, id := range t.Objects {
		if _, err := t.clients[i].Patch(ctx, id.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			errs = append(errs, fmt.Errorf("handing over %s: %w", id, err))
		}
	}
	return errors.Join(errs...)
}

func (t *Takeover) storeValues(ctx context.Context) error {
	if len(t.private) == 0 {
		return nil
	}
	values, err := yaml.Marshal(t.private)
	if err != nil {
		return err
	}
	name := t.options.valuesSecret()
	_, err = t.secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string][]byte{valuesKey: values}}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		var found *corev1.Secret
		if found, err = t.secrets.Get(ctx, name, metav1.GetOptions{}); err == nil && string(found.Data[valuesKey]) != string(values) {
			err = fmt.Errorf("the Secret %s exists, with other values than the release's: delete it first", name)
		}
	}
	return err
}
