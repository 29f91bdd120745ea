package revision

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	trimtabv1alpha1 "github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned/typed/trimtab/v1alpha1"
)

// A backup keeps an owner's annotations where it drops the status, and may restore the owner before its copies. These
// annotations say what the owner needs to know of its latest copy until then.
const (
	// annotationLatest is NUMBER-DIGEST, so that the copies' names go to no other content. Those of the pinLabels that
	// the copy has follow, each after a space.
	annotationLatest = "revisions.trimtab.dev/latest"
	// annotationPositions repeats the copy's Positions.
	annotationPositions = "revisions.trimtab.dev/positions"
	// annotationTraits is a pinned binding's [addedTraits].
	annotationTraits = "revisions.trimtab.dev/traits"
)

// pinLabels decide which pins stand for a copy.
var pinLabels = []string{labelMigrated, labelNamed}

// latestCopy is what annotationLatest says.
type latestCopy struct {
	number int64
	digest string
	labels []string
}

func (s series) latest() latestCopy {
	words := strings.Split(s.owner.GetAnnotations()[annotationLatest], " ")
	text, digest, _ := strings.Cut(words[0], "-")
	// It is a user's to edit, and must leave room to count on.
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || number < 0 {
		return latestCopy{}
	}
	return latestCopy{number, digest, words[1:]}
}

// relabel gives a copy that is stored again the pinLabels that it had.
func (l latestCopy) relabel(stored metav1.Object) {
	labels := stored.GetLabels()
	if numberOf(stored) != l.number || shortDigest(labels[labelDigest]) != l.digest {
		return
	}
	for _, key := range pinLabels {
		if delete(labels, key); slices.Contains(l.labels, key) {
			labels[key] = "true"
		}
	}
}

// setLatest records e as the owner's latest copy, together with the other annotations that describe it.
func (s series) setLatest(ctx context.Context, r *Reader, e entry, others map[string]string) error {
	value := fmt.Sprintf("%d-%s", numberOf(e), shortDigest(e.Labels[labelDigest]))
	for _, key := range pinLabels {
		if e.Labels[key] != "" {
			value += " " + key
		}
	}
	annotations := map[string]string{annotationLatest: value}
	maps.Copy(annotations, others)
	if err := Annotate(ctx, r.client.Trimtab, s.owner, annotations); err != nil {
		return fmt.Errorf("recording %s as the latest: %w", e.Name, err)
	}
	return nil
}

// Annotate sets annotations on an Application, a binding or a definition, and removes those whose value is empty. It
// makes no request if they are so already, or if the owner is being deleted.
func Annotate(ctx context.Context, client trimtabv1alpha1.TrimtabV1alpha1Interface, owner metav1.Object, annotations map[string]string) error {
	changes := map[string]*string{}
	for key, value := range annotations {
		if value == owner.GetAnnotations()[key] {
			continue
		}
		if changes[key] = nil; value != "" {
			changes[key] = &value
		}
	}
	if len(changes) == 0 || owner.GetDeletionTimestamp() != nil {
		return nil
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": owner.GetUID(), "annotations": changes}})
	if err != nil {
		return err
	}
	namespace, name, options := owner.GetNamespace(), owner.GetName(), metav1.PatchOptions{}
	switch owner.(type) {
	case *v1alpha1.Application:
		_, err = client.Applications(namespace).Patch(ctx, name, types.MergePatchType, patch, options)
	case *v1alpha1.ApplicationBinding:
		_, err = client.ApplicationBindings(namespace).Patch(ctx, name, types.MergePatchType, patch, options)
	case *v1alpha1.ComponentDefinition:
		_, err = client.ComponentDefinitions(namespace).Patch(ctx, name, types.MergePatchType, patch, options)
	default:
		_, err = client.TraitDefinitions(namespace).Patch(ctx, name, types.MergePatchType, patch, options)
	}
	// Invalid means another UID: the owner has been replaced.
	if apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
		return nil
	}
	return err
}

// addedTraits names the definitions that a binding keeps for as long as its pin stays.
type addedTraits struct {
	Pin string `json:"pin"`
	// Digests are by type.
	Digests map[string]string `json:"digests"`
}

// traitsAnnotation returns the value of annotationTraits for a binding's next snapshot. It fails if the snapshot would
// replace a kept definition only because the latest one, which holds that, is missing. newest is the number of the newest
// snapshot that is there.
func traitsAnnotation(binding *v1alpha1.ApplicationBinding, base, next Content, newest int64) (string, error) {
	now := addedTraits{binding.Spec.Revision, map[string]string{}}
	for typ, d := range next.Definitions[render.TraitKind] {
		if _, inBase := base.Definitions[render.TraitKind][typ]; !inBase {
			now.Digests[typ] = Version{Definition: d}.Digest()
		}
	}
	if now.Pin == "" || len(now.Digests) == 0 {
		return "", nil
	}
	of := series{bindingKind, binding}
	var was addedTraits
	if json.Unmarshal([]byte(binding.Annotations[annotationTraits]), &was) == nil && was.Pin == now.Pin && newest <= of.latest().number {
		for _, typ := range slices.Sorted(maps.Keys(now.Digests)) {
			if digest, ok := was.Digests[typ]; ok && digest != now.Digests[typ] {
				return "", errorf(NotFound, "trait %q has changed since the binding was pinned, and what it was is in %s: restore that and its revision, "+
					"or take the present trait with `kubectl annotate applicationbinding %s -n %s %s-`",
					typ, of.name(of.latest().number), binding.Name, binding.Namespace, annotationTraits)
			}
		}
	}
	text, err := json.Marshal(now)
	return string(text), err
}
