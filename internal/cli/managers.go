package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

const (
	// fieldManager is what the commands write as.
	fieldManager = "trimtab"
	// clientSideManager is what kubectl apply writes as.
	clientSideManager = "kubectl-client-side-apply"
)

// managersOf returns the managers of a field of the spec, or of anything under it, the latest to write first.
func managersOf(obj metav1.Object, field string) []metav1.ManagedFieldsEntry {
	managers := slices.DeleteFunc(slices.Clone(obj.GetManagedFields()), func(e metav1.ManagedFieldsEntry) bool {
		var owned fieldpath.Set
		if e.FieldsV1 == nil || owned.FromJSON(bytes.NewReader(e.FieldsV1.GetRawBytes())) != nil {
			return true
		}
		path := fieldpath.MakePathOrDie("spec", field)
		return !owned.Has(path) && owned.WithPrefix(path[0]).WithPrefix(path[1]).Empty()
	})
	slices.SortStableFunc(managers, func(a, b metav1.ManagedFieldsEntry) int {
		switch {
		case b.Time.Before(a.Time):
			return -1
		case a.Time.Before(b.Time):
			return 1
		}
		return 0
	})
	return managers
}

// applierOf returns the manager that applies an Application's components server-side, or "".
func applierOf(app *v1alpha1.Application) string {
	for _, e := range managersOf(app, "components") {
		if e.Operation == metav1.ManagedFieldsOperationApply {
			return e.Manager
		}
	}
	return ""
}

// lastApplied returns app's last-applied annotation with spec in place of its own, so that a client-side apply removes
// what spec has and the file has not. It returns false if that would not fit.
func lastApplied(app *v1alpha1.Application, spec v1alpha1.ApplicationSpec) (string, bool) {
	applied := struct {
		APIVersion string                   `json:"apiVersion"`
		Kind       string                   `json:"kind"`
		Metadata   map[string]any           `json:"metadata"`
		Spec       v1alpha1.ApplicationSpec `json:"spec"`
	}{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "Application", Metadata: map[string]any{"name": app.Name, "namespace": app.Namespace}}
	_ = json.Unmarshal([]byte(app.Annotations[corev1.LastAppliedConfigAnnotation]), &applied) // There may be none.
	// A suspension that no file asked for must outlast the next apply.
	spec.Suspend = applied.Spec.Suspend
	applied.Spec = spec
	text, err := json.Marshal(applied)
	size := len(text)
	for key, value := range app.Annotations {
		if key != corev1.LastAppliedConfigAnnotation {
			size += len(key) + len(value)
		}
	}
	// Leave room for the annotations of the controller.
	return string(text), err == nil && size < apivalidation.TotalAnnotationSizeLimitB*7/8
}

// handOver gives the fields of one manager to an applier, whose next apply then removes those that it does not list.
func handOver(ctx context.Context, client patcher[*v1alpha1.Application], name, from, applier string) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		app, err := client.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		patch, err := csaupgrade.UpgradeManagedFieldsPatch(app, sets.New(from), applier)
		if err == nil && patch != nil {
			_, err = client.Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: from})
		}
		return err
	})
}
