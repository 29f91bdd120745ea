package uninstall

import (
	"context"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/trimtab-dev/trimtab/internal/cli/dependents"
)

// The rule is in the CRDs, and not in a policy of its own, so that it goes with them, and applying them again removes it.
const (
	closingRule    = "oldSelf.hasValue()"
	closingMessage = "Trimtab is being uninstalled: finish with 'trimtab uninstall', or apply its CRDs again"
)

// closeKinds has the server refuse new objects of Trimtab's kinds, which would go unsaved with their CRDs. The check that
// it returns fails once a CRD has been changed again.
func (u *Uninstaller) closeKinds(ctx context.Context, dryRun []string) (stillClosed func() error, err error) {
	crds := u.dynamic.Resource(crdKind.Resource)
	// The server already refuses them for a CRD that is being deleted.
	open := slices.DeleteFunc(u.installed(defining), func(crd dependents.Object) bool { return crd.DeletionTimestamp != nil })
	var generations sync.Map
	err = each(open, func(o dependents.Object) error {
		err := retry.RetryOnConflict(dependents.Conflicts, func() error {
			crd, err := crds.Get(ctx, o.Name, metav1.GetOptions{})
			if err == nil {
				err = addClosingRule(crd)
			}
			if err == nil {
				crd, err = crds.Update(ctx, crd, metav1.UpdateOptions{FieldManager: fieldManager, DryRun: dryRun})
			}
			if err == nil {
				generations.Store(o.UID, crd.GetGeneration())
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("cannot close %s to new objects: %w", o.Ref(), err)
		}
		return nil
	})
	return func() error {
		return each(open, func(o dependents.Object) error {
			live, err := u.get(ctx, o)
			if closed, _ := generations.Load(o.UID); live != nil && closed != live.Generation {
				return fmt.Errorf("%s has been applied again: stop whatever writes it", o.Ref())
			}
			return err
		})
	}, err
}

// addClosingRule leaves a version that has it as it is.
func addClosingRule(crd *unstructured.Unstructured) error {
	path := []string{"schema", "openAPIV3Schema", "x-kubernetes-validations"}
	versions, _, err := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for i := 0; err == nil && i < len(versions); i++ {
		version, _ := versions[i].(map[string]any)
		rules, _, _ := unstructured.NestedSlice(version, path...)
		if !slices.ContainsFunc(rules, func(rule any) bool {
			fields, _ := rule.(map[string]any)
			return fields["rule"] == closingRule
		}) {
			rule := map[string]any{"rule": closingRule, "optionalOldSelf": true, "message": closingMessage}
			err = unstructured.SetNestedSlice(version, append(rules, rule), path...)
		}
	}
	if err != nil {
		return err
	}
	return unstructured.SetNestedSlice(crd.Object, versions, "spec", "versions")
}
