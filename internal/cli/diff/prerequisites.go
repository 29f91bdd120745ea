package diff

import (
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/children"
)

// prerequisites are the objects that a change brings with it, and that its dry runs therefore lack.
type prerequisites struct {
	// files are applied by the user, and written by the controller.
	files, written []*unstructured.Unstructured
}

// supply reports whether a child lacks only a Namespace or a CRD that is among them.
func (p prerequisites) supply(child children.Child) bool {
	missing, noNamespace := errors.AsType[*children.NamespaceError](child.Err)
	supplies := func(u *unstructured.Unstructured) bool {
		return noNamespace && !missing.Terminating && u.GetKind() == "Namespace" && u.GetName() == missing.Name ||
			meta.IsNoMatchError(child.Err) && serves(u, child)
	}
	return slices.ContainsFunc(p.files, supplies) || slices.ContainsFunc(p.written, supplies)
}

// changeSchemaOf reports whether the server found a child invalid by a CRD that the controller would update first.
func (p prerequisites) changeSchemaOf(child children.Child) bool {
	invalid := child.Outcome == children.Rejected && children.Classify(child.Err) == children.Permanent && !apierrors.IsRequestEntityTooLargeError(child.Err)
	return invalid && slices.ContainsFunc(p.written, func(u *unstructured.Unstructured) bool { return serves(u, child) })
}

func serves(crd *unstructured.Unstructured, child children.Child) bool {
	return slices.Contains(render.APIsOf(crd), child.Kind.GroupVersion().String()+"/"+child.Kind.Kind)
}
