package membership

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/trimtab-dev/trimtab/pkg/health"
)

// ownerLabel exists only in the caches. Reads by label are indexed and tracked, so it is the index by owner. An object
// with one app.k8s.io owner is filed under that owner, and one with several under its namespace.
const ownerLabel = "cache.trimtab.dev/owner"

// IsSIGApplication reports whether a reference names an app.k8s.io Application.
func IsSIGApplication(ref metav1.OwnerReference) bool { return kindOf(ref) == SIGApplication }

func slimMetadata(obj *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata {
	slim := health.TrimMetadata(obj)
	var key string
	for _, ref := range slim.OwnerReferences {
		switch {
		case !IsSIGApplication(ref):
		case key != "":
			key = sharedKey(slim.Namespace)
		case slim.Namespace == "":
			key = ownerKey(ref.Name) // It is illegal whichever Application of that name it meant.
		default:
			key = ownerKey(string(ref.UID))
		}
	}
	if slim.Labels[ownerLabel] != key {
		slim.Labels = labels.Merge(slim.Labels, labels.Set{ownerLabel: key})
	}
	return slim
}

// ownerKey makes a label value of any text. A collision costs only a needless look.
func ownerKey(text string) string {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(text))
	return strconv.FormatUint(hash.Sum64(), 36)
}

func sharedKey(namespace string) string { return ownerKey("/" + namespace) }

// Ownable reports whether [Owned] covers a kind. Events are too many to cache, and expire by themselves.
func Ownable(kind Kind) bool {
	return kind.Kind != "Event" || kind.Group != "" && kind.Group != "events.k8s.io"
}

// Owned returns the objects of any kind, anywhere, that have a reference to an app.k8s.io Application, and the kinds
// that the controller may not watch. A kind that cannot be read yet is left out, and queues the key once it can.
// The members' health means nothing.
func Owned(ctx context.Context, catalog *Catalog, app metav1.Object) (owned []Member, forbidden []Kind, err error) {
	selectors := map[bool]labels.Selector{}
	for namespaced, keys := range map[bool][]string{
		true:  {ownerKey(string(app.GetUID())), sharedKey(app.GetNamespace())},
		false: {ownerKey(app.GetName()), sharedKey("")},
	} {
		requirement, err := labels.NewRequirement(ownerLabel, selection.In, keys)
		if err != nil {
			return nil, nil, fmt.Errorf("selecting by owner: %w", err)
		}
		selectors[namespaced] = labels.NewSelector().Add(*requirement)
	}
	kinds := slices.DeleteFunc(slices.Clone(catalog.Kinds), func(k Kind) bool { return !Ownable(k) })
	sources := make([]source, len(kinds))
	for i, kind := range kinds {
		sources[i] = openMetadata(ctx, kind)
	}
	for i, kind := range kinds {
		candidates, err := sources[i].list(ctx, catalog.owned, metav1.NamespaceAll, selectors[kind.Namespaced])
		if apierrors.IsForbidden(err) {
			forbidden = append(forbidden, kind)
		}
		for _, m := range candidates {
			if slices.ContainsFunc(m.Object.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
				return IsSIGApplication(ref) && (ref.UID == app.GetUID() || !kind.Namespaced && ref.Name == app.GetName())
			}) {
				owned = append(owned, m)
			}
		}
	}
	return owned, forbidden, nil
}

// Collectable reports whether the garbage collector would delete an object that had just these references: there are some,
// and every owner is gone or going. The key is queued when one of the owners changes.
func Collectable(ctx context.Context, catalog *Catalog, namespace string, refs []metav1.OwnerReference) bool {
	for _, ref := range refs {
		kind, served := catalog.Lookup(kindOf(ref))
		if !served || kind.Namespaced && namespace == "" {
			return false // The collector leaves alone what it cannot resolve.
		}
		owner, err := openMetadata(ctx, kind).get(ctx, namespace, ref.Name)
		if err == nil && owner.Object.GetUID() == ref.UID && owner.Object.GetDeletionTimestamp() == nil {
			return false
		}
	}
	return len(refs) > 0
}
