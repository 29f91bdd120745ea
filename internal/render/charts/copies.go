package charts

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const (
	// maxCopies bounds the archives that are kept of one definition.
	maxCopies = 20
	// A copy is in as many Secrets as it needs.
	partSize = 900 << 10
	partKey  = "part"

	// definitionLabel holds a digest of the definition's name.
	definitionLabel  = "charts.trimtab.dev/definition"
	digestAnnotation = "charts.trimtab.dev/digest"
)

// Digest identifies an archive's content, as in [render.Definition.ChartDigest].
func Digest(archive []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(archive)) }

func labelOf(definition string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(definition))) }

func partName(definition, digest string, part int) string {
	return fmt.Sprintf("trimtab.chart.%.16x.%d", sha256.Sum256([]byte(definition+" "+digest)), part)
}

// Pin returns a lookup whose Helm definitions have the digest of the archive that they lead to now.
func Pin(lookup func(render.Kind, string) (render.Definition, error), get func(render.Definition) ([]byte, error)) func(render.Kind, string) (render.Definition, error) {
	return func(kind render.Kind, typ string) (render.Definition, error) {
		d, err := lookup(kind, typ)
		if err != nil || d.Helm == nil || d.ChartDigest != "" {
			return d, err
		}
		archive, err := get(d)
		if err != nil {
			return d, &UnavailableError{err}
		}
		d.ChartDigest = Digest(archive)
		return d, nil
	}
}

// UnavailableError says that a chart could not be pinned.
type UnavailableError struct{ error }

func (e *UnavailableError) Unwrap() error { return e.error }

// pinned returns the archive that a revision was made with: the source's if that is still the same, or else the copy.
func pinned(d render.Definition, from sources, archive []byte, err error) ([]byte, error) {
	if d.ChartDigest == "" || err == nil && Digest(archive) == d.ChartDigest || err != nil && (d.Helm.ConfigMap == nil || !isFault(err)) {
		return archive, err
	}
	var kept []byte
	for part := range maxArchive/partSize + 1 {
		secret, err := from.secret(partName(d.Name, d.ChartDigest, part))
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		if secret == nil || err != nil {
			break
		}
		if kept = append(kept, secret.Data[partKey]...); Digest(kept) == d.ChartDigest {
			return kept, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return nil, invalid("it has changed since the revision was made, and no copy is left: restore the archive with the digest %s", d.ChartDigest)
}

// Keep stores a copy of a definition's archive, for the revisions that have its digest, and deletes the oldest copies.
// The rest go with the definition.
func (f *Fetcher) Keep(ctx context.Context, definition metav1.Object, archive []byte) error {
	namespace, label, digest := definition.GetNamespace(), labelOf(definition.GetName()), Digest(archive)
	informer := watch.Metadata(ctx, corev1.SchemeGroupVersion.WithKind("Secret"), watch.Namespaces(namespace), watch.Labels(definitionLabel))
	parts, err := watch.For(ctx, informer).List(ctx, namespace, labels.SelectorFromSet(labels.Set{definitionLabel: label}))
	if err != nil {
		return err
	}
	client := f.secrets.Secrets(namespace)
	var errs []error
	for i, data := range slices.Collect(slices.Chunk(archive, partSize)) {
		name := partName(definition.GetName(), digest, i)
		if slices.ContainsFunc(parts, func(p *metav1.PartialObjectMetadata) bool { return p.Name == name }) {
			continue
		}
		_, err := client.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: map[string]string{definitionLabel: label}, Annotations: map[string]string{digestAnnotation: digest},
				OwnerReferences: []metav1.OwnerReference{{
					APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: string(render.ComponentKind), Name: definition.GetName(), UID: definition.GetUID(),
				}},
			},
			Type: "trimtab.dev/chart.v1", Immutable: new(true), Data: map[string][]byte{partKey: data},
		}, metav1.CreateOptions{})
		if !apierrors.IsAlreadyExists(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			errs = append(errs, err)
		}
	}
	for _, p := range surplus(parts, digest) {
		if err := client.Delete(ctx, p.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(p.UID))}); !apierrors.IsNotFound(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// surplus returns the parts of all but the current copy and the newest others.
func surplus(parts []*metav1.PartialObjectMetadata, current string) []*metav1.PartialObjectMetadata {
	parts = slices.SortedStableFunc(slices.Values(parts), func(a, b *metav1.PartialObjectMetadata) int {
		return b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
	})
	kept := map[string]bool{current: true}
	return slices.DeleteFunc(parts, func(p *metav1.PartialObjectMetadata) bool {
		digest := p.Annotations[digestAnnotation]
		if len(kept) < maxCopies {
			kept[digest] = true
		}
		return kept[digest] || digest == ""
	})
}
