package revision

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	trimtabv1alpha1 "github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned/typed/trimtab/v1alpha1"
)

// Client reads revisions from the server, whether or not they have been migrated.
type Client struct {
	Trimtab trimtabv1alpha1.TrimtabV1alpha1Interface
	Apps    appsv1client.ControllerRevisionsGetter
}

// History returns the stored copies of an Application, a binding or a definition, the oldest first.
func (c Client) History(ctx context.Context, kind string, owner metav1.Object) ([]*v1alpha1.StoredRevision, error) {
	of := series{kind, owner}
	options := metav1.ListOptions{LabelSelector: of.selector().String()}
	// In this order, one that is being migrated is seen at least once.
	legacy, err := c.Apps.ControllerRevisions(owner.GetNamespace()).List(ctx, options)
	if err != nil {
		return nil, err
	}
	list, err := c.Trimtab.StoredRevisions(owner.GetNamespace()).List(ctx, options)
	// The CRD is absent until the cluster is upgraded.
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	var all []*v1alpha1.StoredRevision
	for i := range list.Items {
		all = append(all, &list.Items[i])
	}
	for i := range legacy.Items {
		all = append(all, fromLegacy(&legacy.Items[i]))
	}
	all = slices.DeleteFunc(all, func(stored *v1alpha1.StoredRevision) bool { return !of.has(stored) })
	slices.SortStableFunc(all, func(a, b *v1alpha1.StoredRevision) int { return cmp.Compare(a.Revision, b.Revision) })
	return slices.CompactFunc(all, func(a, b *v1alpha1.StoredRevision) bool { return a.Name == b.Name }), nil
}

// get returns NotFound if neither kind has the name.
func (c Client) get(ctx context.Context, namespace, name string) (*v1alpha1.StoredRevision, error) {
	stored, err := c.Trimtab.StoredRevisions(namespace).Get(ctx, name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return stored, err
	}
	legacy, err := c.Apps.ControllerRevisions(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case err == nil:
		return fromLegacy(legacy), nil
	case apierrors.IsNotFound(err):
		// It may have been migrated between the two requests.
		return c.Trimtab.StoredRevisions(namespace).Get(ctx, name, metav1.GetOptions{})
	}
	return nil, err
}

// PinFor picks from a definition's history a pin that stands for want: the preferred one if it does, and otherwise that
// of the newest version. It returns false if no stored version says the same.
func PinFor(history []*v1alpha1.StoredRevision, want render.Definition, preferred string) (string, bool) {
	own, open := openable[Version](history)
	if v, err := resolveVersion(own, preferred, open); err == nil && Same(v.Definition, want) {
		return preferred, true
	}
	for _, e := range own {
		if v, err := open(e); err == nil && Same(v.Definition, want) {
			return v.PinAt(numberOf(e)), true
		}
	}
	return "", false
}

// openable returns the entries of a history, the newest first, and the means to open them.
func openable[T payload[T]](history []*v1alpha1.StoredRevision) (own []entry, open func(entry) (T, error)) {
	stored := map[entry]*v1alpha1.StoredRevision{}
	for _, one := range slices.Backward(history) {
		e := entryOf(one)
		own, stored[e] = append(own, e), one
	}
	return own, func(e entry) (T, error) { return unseal[T](stored[e]) }
}
