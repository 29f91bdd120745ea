package children

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// ConflictError says that a listed child exists and is not the owner's. The owner runs again when that object changes.
type ConflictError struct {
	// Owner names what controls the object, and is empty if nothing does.
	Owner string
	// Command hands the object over, once nothing else controls it.
	Command string
}

func (e *ConflictError) Error() string {
	if e.Owner == "" {
		return "it already exists and belongs to no one; to hand it over: " + e.Command
	}
	return fmt.Sprintf("it already exists and belongs to %s; once that no longer controls it, hand it over: %s", e.Owner, e.Command)
}

// adopt takes over a stranger's object if it has been handed over, and otherwise says how to do that.
func (j *job) adopt(ctx context.Context, f found) (kube.Object, error) {
	holder, err := j.holder(ctx, f)
	if err != nil {
		return nil, err
	}
	if holder != "" || !j.invited(f) || terminating(f.obj) || j.owner.terminating {
		j.follow(ctx, j.listed[f.id])
		command := fmt.Sprintf("kubectl annotate --overwrite %s %s=%s", f.kubectl(), AdoptAnnotation, shellescape.Quote(j.nameFrom(f.namespace)))
		return nil, &ConflictError{holder, command}
	}
	if err := j.confirm(ctx); err != nil {
		return nil, err
	}
	// One write spends the invitation and marks the object, so that no crash leaves it with neither.
	annotations, labels := object{AdoptAnnotation: nil}, object{}
	for key, value := range j.annotations(f.id) {
		annotations[key] = value
	}
	for key := range f.obj.GetLabels() {
		if strings.HasPrefix(key, labelPrefix) {
			labels[key] = nil
		}
	}
	labels[j.label] = j.owner.uid
	return j.patchMetadata(ctx, f, object{"annotations": annotations, "labels": labels})
}

// nameFrom is the owner's shortest name that an object in a namespace cannot take for another's.
func (j *job) nameFrom(namespace string) string {
	if j.owner.reaches(namespace) {
		return j.owner.name
	}
	return qualified(j.owner.namespace, j.owner.name)
}

func (j *job) invited(f found) bool {
	names := []string{j.nameFrom(f.namespace), qualified(j.owner.namespace, j.owner.name), string(j.owner.uid)}
	return slices.Contains(names, f.obj.GetAnnotations()[AdoptAnnotation])
}

// holder names what else controls an object, or is empty.
func (j *job) holder(ctx context.Context, f found) (string, error) {
	m := markOf(f.obj)
	// The address ends in the cluster's name, which other owners may spell differently.
	genuine := m.uid != "" && strings.HasPrefix(m.address, strings.TrimSuffix(j.address(f.id), j.cluster))
	if c := metav1.GetControllerOfNoCopy(f.obj); c != nil && c.UID != j.owner.uid {
		if c.Kind == j.owner.kind.Kind && c.Name == j.owner.name {
			return fmt.Sprintf("an earlier %s %s (UID %s)", c.Kind, c.Name, c.UID), nil
		}
		return c.Kind + " " + c.Name, nil
	}
	if !genuine || m.uid == j.owner.uid && m.controller == j.scope.Name {
		return "", nil
	}
	if m.uid == j.owner.uid {
		return fmt.Sprintf("the controller %s of the same %s", m.controller, j.owner.kind.Kind), nil
	}

	// With no ownerReference, the marks stay when their owner goes and leaves the object behind.
	other, ok := parseOwner(f.obj.GetAnnotations()[ownerAnnotation])
	if !ok {
		return fmt.Sprintf("the owner with UID %s (if that is gone, remove the annotation %s)", m.uid, childAnnotation), nil
	}
	if other.uid = m.uid; other.kind.GroupKind() == j.owner.kind.GroupKind() {
		other.kind = j.owner.kind
	}
	obj, err := j.findOwner(ctx, &other)
	switch {
	case unanswered(err):
		return "", err
	case err != nil && !meta.IsNoMatchError(err):
		return fmt.Sprintf("%s (if that is gone, remove the annotation %s)", other.id(), childAnnotation), nil
	case obj != nil:
		return other.id().String(), nil
	}
	return "", nil
}

func parseOwner(text string) (o owner, ok bool) {
	parts := strings.SplitN(text, " ", 3)
	if len(parts) < 3 {
		return o, false
	}
	name, err := cache.ParseObjectName(parts[2])
	o = owner{kind: schema.FromAPIVersionAndKind(parts[0], parts[1]), namespace: name.Namespace, name: name.Name}
	return o, err == nil && place{o.kind, o.namespace}.check() == nil
}

// follow has the owner run again when an object changes that the children's cache may not hold. It watches that one
// object's metadata, for as long as runs keep asking.
func (j *job) follow(ctx context.Context, w *wanted) {
	if _, ok := w.scan.index(w.id); ok && w.live != nil {
		return
	}
	spec := &caches.Spec{
		Cluster: j.conn, Kind: w.version, Example: &metav1.PartialObjectMetadata{},
		Fields: fields.OneTermEqualSelector(metav1.ObjectNameField, w.name).String(),
	}
	if w.namespace != "" {
		spec.Namespaces = []string{w.namespace}
	}
	// Only the dependency matters, and retries cover for a watch that fails.
	_, _ = j.scope.Caches.Open(spec, false).Get(ctx, loop.ReaderFrom(ctx), w.namespace, w.name)
}
