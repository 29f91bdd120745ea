package apply

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/fields"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// Options are what the author has said of one child.
type Options struct {
	Replaceable, KeepDependents bool
	// Ignore and SetOnce are field paths, separated by commas.
	Ignore, SetOnce string
}

// Desired is a listed child.
type Desired struct {
	ownership.Ref
	Options
	Version schema.GroupVersionKind
	Object  kube.Object
	Scaler  Scaler
	// Recorded is set for a Job whose result is in the inventory, so that its TTL may remove it.
	Recorded bool
}

// manifest is what is applied for a desired object. Nothing changes it once it is built.
type manifest struct {
	*Desired
	scope *ownership.Scope
	// content has the ownership labels and annotations, except the digest.
	content object
	// rest is content as encodeRest has it, or empty if that has not been needed yet.
	rest   string
	digest digest
	// collected is whether it has an ownerReference.
	collected    bool
	ignore, once []fields.Pattern
}

// shouldCollect reports whether a child gets an ownerReference. live is nil if it does not exist. A Namespace or CRD gets
// none, since the garbage collector would not look at what it holds.
func shouldCollect(scope *ownership.Scope, d *Desired, live kube.Object) bool {
	return scope.Cluster == "" && scope.Owner.Reaches(d.Namespace) && !d.IsContainer() && !retained(scope, d, live) &&
		(live == nil || !scope.Owner.Terminating || scope.Owner.Collects(live))
}

// retained reports whether a listed child must not be deleted. live is nil if it does not exist.
func retained(scope *ownership.Scope, d *Desired, live kube.Object) bool {
	switch {
	case live == nil || ownership.Protected(d.Object):
		return ownership.Retained(d.ID, d.Object)
	case !ownership.Retained(d.ID, d.Object):
		return ownership.Protected(live)
	}
	// The live object's prune: enabled counts only if another has added it, since the next apply removes ours.
	return ownership.Retained(d.ID, live) || fields.Covering(ownedFields(scope, live), prunePath) != nil
}

var prunePath = pathOf("metadata", "annotations", ownership.PruneAnnotation)

func build(scope *ownership.Scope, d *Desired, live kube.Object) (*manifest, error) {
	content, err := setFields(d.Object, d.Version)
	if err != nil {
		return nil, err
	}
	m := &manifest{Desired: d, scope: scope, content: content, collected: shouldCollect(scope, d, live)}
	content["apiVersion"], content["kind"] = d.Version.GroupVersion().String(), d.Kind.Kind
	if d.Resource.Status {
		delete(content, "status")
	}
	if content["metadata"], err = m.metadata(content["metadata"]); err != nil {
		return nil, err
	}
	switch d.Kind {
	case ownership.Secret:
		err = foldStringData(content)
	case ownership.Job:
		prepareJob(content, d.Recorded || live != nil && HasTTL(live))
	}
	if err != nil {
		return nil, err
	}
	if m.ignore, err = parsePatterns(d.Ignore, d.Object); err != nil {
		return nil, err
	}
	if m.once, err = parsePatterns(d.SetOnce, nil); err != nil {
		return nil, err
	}
	return m, m.sum()
}

// parsePatterns reads paths, and those that an object's annotation has.
func parsePatterns(paths string, annotated kube.Object) ([]fields.Pattern, error) {
	if annotated != nil {
		if more := annotated.GetAnnotations()[ownership.IgnoreFieldsAnnotation]; more != "" {
			paths += "," + more
		}
	}
	if paths == "" {
		return nil, nil
	}
	patterns, err := fields.ParsePatterns(paths)
	if slices.ContainsFunc(patterns, func(p fields.Pattern) bool { return p[0] == "*" || len(p) == 1 && isHead(p[0]) }) {
		return nil, fmt.Errorf("the field paths %q include the object's identity: name fields such as spec or metadata.labels", paths)
	}
	return patterns, err
}

// sum sets the digest. It leaves out the values that are not enforced, which may differ every time, and those of a
// Secret, since anyone who reads metadata could test guesses against it.
func (m *manifest) sum() error {
	public, patterns := m.content, slices.Concat(m.ignore, m.once)
	for _, p := range patterns {
		public = p.Blank(public, public, false)
	}
	if len(patterns) > 0 {
		public = m.withOwnership(public, "", "")
	}
	if data := fields.Child(public, "data"); m.Kind == ownership.Secret && data != nil {
		public = maps.Clone(public)
		public["data"] = slices.Sorted(maps.Keys(data))
	}
	rest, err := encodeRest(public)
	if err != nil {
		return err
	}
	if len(patterns) == 0 && m.Kind != ownership.Secret {
		m.rest = rest
	}
	body, err := encode(public, rest)
	m.digest = digestOf(body, fields.Child(public, "spec"))
	return err
}

// withOwnership returns content with the identity and the ownership of the manifest, which no ignored field takes
// away, and with a digest and a resourceVersion unless they are empty.
func (m *manifest) withOwnership(content object, digest, version string) object {
	ours, metadata := fields.Child(m.content, "metadata"), maps.Clone(fields.Child(content, "metadata"))
	for _, name := range []string{"name", "namespace", "ownerReferences"} {
		if delete(metadata, name); ours[name] != nil {
			metadata[name] = ours[name]
		}
	}
	for _, name := range []string{"labels", "annotations"} {
		values := object{}
		maps.Copy(values, fields.Child(metadata, name))
		maps.DeleteFunc(values, func(key string, _ any) bool { return ownership.IsKey(key) })
		for key, value := range fields.Child(ours, name) {
			if ownership.IsKey(key) {
				values[key] = value
			}
		}
		metadata[name] = values
	}
	if digest != "" {
		fields.Child(metadata, "annotations")[ownership.DigestAnnotation] = digest
	}
	if version != "" {
		metadata["resourceVersion"] = version
	}
	content = maps.Clone(content)
	content["metadata"] = metadata
	return content
}

// metadata keeps what an author can mean, and drops what the server sets and what was copied from an owner or a child.
func (m *manifest) metadata(value any) (object, error) {
	given, ok := value.(object)
	if !ok {
		return nil, errors.New("metadata must be a map")
	}
	labels, err := stringMap(given, "labels")
	if err != nil {
		return nil, err
	}
	annotations, err := stringMap(given, "annotations")
	if err != nil {
		return nil, err
	}
	labels[m.scope.Label] = string(m.scope.Owner.UID)
	for key, value := range m.scope.Annotations(m.ID) {
		annotations[key] = value
	}
	metadata := object{"name": m.Name, "labels": labels, "annotations": annotations}
	if m.Namespace != "" {
		metadata["namespace"] = m.Namespace
	}
	if finalizers, _ := given["finalizers"].([]any); len(finalizers) > 0 {
		for _, item := range finalizers {
			if _, ok := item.(string); !ok {
				return nil, fmt.Errorf("the finalizer %v must be a string", item)
			}
		}
		metadata["finalizers"] = finalizers
	}
	references, err := m.references()
	if len(references) > 0 {
		metadata["ownerReferences"] = references
	}
	return metadata, err
}

func (m *manifest) references() (list []any, err error) {
	references := slices.DeleteFunc(slices.Clone(m.Object.GetOwnerReferences()), m.scope.Owner.Is)
	if other := metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: references}); other != nil {
		return nil, fmt.Errorf("it names %s %s as its controller: remove that ownerReference", other.Kind, other.Name)
	}
	if m.collected {
		r := m.scope.Owner.Reference()
		r.Controller = new(true)
		// Some clusters allow this only to those who may update the owner's finalizers.
		if m.scope.Account == "" {
			r.BlockOwnerDeletion = new(true)
		}
		references = append(references, r)
	}
	for i := range references {
		item, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&references[i])
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	return list, nil
}

func stringMap(metadata object, name string) (object, error) {
	given, ok := metadata[name].(object)
	if !ok && metadata[name] != nil {
		return nil, fmt.Errorf("metadata.%s must be a map", name)
	}
	kept := make(object, len(given)+3)
	for key, value := range given {
		if _, ok := value.(string); !ok && value != nil {
			return nil, fmt.Errorf("the value of metadata.%s[%s] must be a string: quote it", name, key)
		}
		copied := ownership.IsKey(key) || strings.HasPrefix(key, ownership.InventoryPrefix) ||
			key == corev1.LastAppliedConfigAnnotation || key == ownership.AdoptAnnotation
		if value != nil && !copied {
			kept[key] = value
		}
	}
	return kept, nil
}
