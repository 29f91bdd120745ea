package charts

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const (
	// A copy is in as many Secrets as it needs.
	partSize   = 900 << 10
	partKey    = "part"
	partPrefix = "trimtab.chart."
	// copyGrace is how long a copy waits for a revision that names it: one that is being made, or restored.
	copyGrace = time.Hour
	// maxHeirs bounds the ownerReferences of a copy.
	maxHeirs = 200

	// definitionLabel holds a digest of the definition's name, and sourceAnnotation one of where its chart came from.
	definitionLabel  = "charts.trimtab.dev/definition"
	sourceAnnotation = "charts.trimtab.dev/source"
	digestAnnotation = "charts.trimtab.dev/digest"
)

// Digest identifies an archive's content, as in [render.Definition.ChartDigest].
func Digest(archive []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(archive)) }

func labelOf(definition string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(definition))) }

func sourceOf(h *v1alpha1.Helm) string {
	return labelOf(fmt.Sprintf("%q", []string{h.Repository, h.Chart, h.Version, h.Digest}))
}

func partName(definition, digest string, part int) string {
	return fmt.Sprintf("%s%.16x.%d", partPrefix, sha256.Sum256([]byte(definition+" "+digest)), part)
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
	if d.ChartDigest == "" || err == nil && Digest(archive) == d.ChartDigest || errors.Is(err, ErrPending) {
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

// GetAndKeep is [Fetcher.Get] for a new revision: it stores a copy of the archive in Secrets beside the definition. While
// a repository is down, it returns the copy of what that served.
func (f *Fetcher) GetAndKeep(ctx context.Context, d render.Definition) ([]byte, error) {
	archive, unfetched := f.Get(ctx, d)
	if isFault(unfetched) || errors.Is(unfetched, ErrPending) {
		return nil, unfetched
	}
	parts, err := copiesOf(ctx, d.Namespace, d.Name)
	switch {
	case err == nil && unfetched == nil:
		err = f.keep(ctx, d, archive, parts)
	case err == nil && d.Helm.ConfigMap == nil:
		if d.ChartDigest = onlyDigest(parts, sourceOf(d.Helm)); d.ChartDigest != "" {
			return f.Get(ctx, d)
		}
	}
	if apierrors.IsForbidden(err) {
		reconciler.Warningf(ctx, "ChartNotKept", "No copy of the chart of definition %q is kept for rollbacks: %v", d.Name, err)
		err = nil
	}
	return archive, cmp.Or(unfetched, err)
}

type part = *metav1.PartialObjectMetadata

func copiesOf(ctx context.Context, namespace, definition string) ([]part, error) {
	informer := watch.Metadata(ctx, corev1.SchemeGroupVersion.WithKind("Secret"), watch.Namespaces(namespace), watch.Labels(definitionLabel))
	return watch.For(ctx, informer).List(ctx, namespace, labels.SelectorFromSet(labels.Set{definitionLabel: labelOf(definition)}))
}

// onlyDigest returns that of the copy from a source, or "" if the source has served several archives or none.
func onlyDigest(parts []part, source string) (digest string) {
	for _, p := range parts {
		if p.Annotations[sourceAnnotation] != source {
			continue
		}
		if digest != "" && digest != p.Annotations[digestAnnotation] {
			return ""
		}
		digest = p.Annotations[digestAnnotation]
	}
	return digest
}

func (f *Fetcher) keep(ctx context.Context, d render.Definition, archive []byte, existing []part) error {
	digest := Digest(archive)
	for i, data := range slices.Collect(slices.Chunk(archive, partSize)) {
		name := partName(d.Name, digest, i)
		if slices.ContainsFunc(existing, func(p part) bool { return p.Name == name }) {
			continue
		}
		_, err := f.secrets.Secrets(d.Namespace).Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: map[string]string{definitionLabel: labelOf(d.Name)},
				Annotations: map[string]string{digestAnnotation: digest, sourceAnnotation: sourceOf(d.Helm)},
			},
			Type: "trimtab.dev/chart.v1", Immutable: new(true), Data: map[string][]byte{partKey: data},
		}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return err
		}
	}
	return nil
}

// Trim deletes the copies of a definition's archives that no revision needs, other than the current one. users returns
// the StoredRevisions that have a digest. The copies that outlast a deleted definition go when those do, or else by
// the [Sweeper].
func (f *Fetcher) Trim(ctx context.Context, definition metav1.Object, current []byte, users func(digest string) ([]*metav1.PartialObjectMetadata, error)) error {
	parts, err := copiesOf(ctx, definition.GetNamespace(), definition.GetName())
	if apierrors.IsForbidden(err) {
		return nil // None could be stored either.
	}
	client, errs := f.secrets.Secrets(definition.GetNamespace()), []error{err}
	deleted, currentDigest := definition.GetDeletionTimestamp() != nil, Digest(current)
	for _, p := range parts {
		revisions, err := users(p.Annotations[digestAnnotation])
		if err != nil {
			return err
		}
		var heirs []metav1.OwnerReference
		if deleted {
			heirs = referencesTo(revisions, p.Namespace)
		}
		grace := time.Until(p.CreationTimestamp.Add(copyGrace))
		switch needed := len(revisions) > 0 || p.Annotations[digestAnnotation] == currentDigest; {
		case !needed && (deleted || grace <= 0):
			err = client.Delete(ctx, p.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(p.UID))})
		case !needed:
			err = reconciler.RequeueAfter(grace)
		case !slices.Equal(heirs, p.OwnerReferences):
			patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"ownerReferences": heirs}}) // It has only strings.
			_, err = client.Patch(ctx, p.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
		if !apierrors.IsNotFound(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// referencesTo returns none unless it can name every revision, since the garbage collector must wait for the last.
func referencesTo(revisions []*metav1.PartialObjectMetadata, namespace string) (references []metav1.OwnerReference) {
	for _, r := range revisions {
		if r.Namespace != namespace || len(references) == maxHeirs {
			return nil
		}
		references = append(references, metav1.OwnerReference{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "StoredRevision", Name: r.Name, UID: r.UID})
	}
	return references
}
