package diff

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

const (
	applicationKind = "Application"
	bindingKind     = "ApplicationBinding"
)

var ownKinds = []string{applicationKind, bindingKind, string(render.ComponentKind), string(render.TraitKind)}

func isOwn(u *unstructured.Unstructured) bool {
	return u.GroupVersionKind().Group == v1alpha1.SchemeGroupVersion.Group && slices.Contains(ownKinds, u.GetKind())
}

func (r *run) resource(kind, namespace string) dynamic.ResourceInterface {
	return r.dynamic.Resource(v1alpha1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s")).Namespace(namespace)
}

// load fills in r.files, and returns the changes to the objects themselves. It names their fields and quotes no value,
// since properties may be secret.
func (r *run) load(ctx context.Context, objects []*unstructured.Unstructured) (changes []Change, err error) {
	if !slices.ContainsFunc(objects, isOwn) {
		return nil, errors.New("the input holds no Application, ApplicationBinding or definition of trimtab.dev")
	}
	for _, u := range objects {
		u = u.DeepCopy()
		u.SetNamespace(cmp.Or(u.GetNamespace(), r.Namespace))
		if !isOwn(u) {
			r.files = append(r.files, u)
			continue
		}
		if r.inFiles(u.GroupVersionKind().Group, u.GetKind(), u.GetNamespace(), u.GetName()) != nil {
			return nil, fmt.Errorf("%s is in the input twice", describe(u))
		}
		live, err := r.resource(u.GetKind(), u.GetNamespace()).Get(ctx, u.GetName(), metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("reading %s: %w", describe(u), err)
		}
		if err != nil {
			live = &unstructured.Unstructured{}
			live.SetGroupVersionKind(u.GroupVersionKind())
			live.SetNamespace(u.GetNamespace())
			live.SetName(u.GetName())
		}
		stored, fields := applied(live, u)
		r.files = append(r.files, stored)
		if err != nil {
			changes = append(changes, changeTo(u, Created, ""))
		} else if len(fields) > 0 {
			changes = append(changes, changeTo(u, Changed, strings.Join(fields, ", ")))
		}
	}
	return changes, nil
}

// applied returns an object as `kubectl apply` would leave it, and the fields that change. A field that the file lacks
// stays if somebody else has set it, as `trimtab promote` and `trimtab suspend` do.
func applied(live, file *unstructured.Unstructured) (stored *unstructured.Unstructured, changed []string) {
	stored = live.DeepCopy()
	earlier := appliedEarlier(live, file)
	for _, path := range [][]string{{"spec"}, {"metadata", "labels"}, {"metadata", "annotations"}} {
		was, wanted := mapAt(live.Object, path...), mapAt(file.Object, path...)
		now := maps.Clone(was)
		for _, fields := range earlier {
			maps.DeleteFunc(now, func(key string, _ any) bool { _, ok := mapAt(fields, path...)[key]; return ok })
		}
		maps.Copy(now, wanted)
		maps.DeleteFunc(now, func(_ string, value any) bool { return value == nil })
		for _, key := range sets.List(sets.KeySet(was).Union(sets.KeySet(now))) {
			if key != corev1.LastAppliedConfigAnnotation && !sameJSON(was[key], now[key]) {
				changed = append(changed, strings.Join(path, ".")+"."+key)
			}
		}
		// Every object has metadata.
		_ = unstructured.SetNestedMap(stored.Object, now, path...)
	}
	return stored, changed
}

// appliedEarlier returns the fields that earlier versions of the file had: the last client-side apply, and those of each
// server-side applier that shares a field of the spec with it.
func appliedEarlier(live, file *unstructured.Unstructured) (all []map[string]any) {
	var last map[string]any
	if json.Unmarshal([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &last) == nil {
		all = append(all, last)
	}
	for _, entry := range live.GetManagedFields() {
		var fields map[string]any
		if entry.Operation != metav1.ManagedFieldsOperationApply || entry.FieldsV1 == nil ||
			json.Unmarshal([]byte(strings.ReplaceAll(entry.FieldsV1.GetRawString(), `"f:`, `"`)), &fields) != nil {
			continue
		}
		if sets.KeySet(mapAt(fields, "spec")).Intersection(sets.KeySet(mapAt(file.Object, "spec"))).Len() > 0 {
			all = append(all, fields)
		}
	}
	return all
}

// mapAt never returns nil.
func mapAt(object map[string]any, path ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	if m, ok := value.(map[string]any); ok && m != nil {
		return m
	}
	return map[string]any{}
}

// sameJSON takes 1.0 for 1, as the server does.
func sameJSON[T any](a, b T) bool {
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return reflect.DeepEqual(first, second)
}

// inFiles returns nil for an object that the files lack.
func (r *run) inFiles(group, kind, namespace, name string) *unstructured.Unstructured {
	for _, u := range r.files {
		if u.GroupVersionKind().Group == group && u.GetKind() == kind && u.GetNamespace() == namespace && u.GetName() == name {
			return u
		}
	}
	return nil
}

// get returns one of Trimtab's objects as it would be once the files are applied.
func get[T any](ctx context.Context, r *run, kind, namespace, name string) (_ *T, err error) {
	u := r.inFiles(v1alpha1.SchemeGroupVersion.Group, kind, namespace, name)
	if u == nil {
		if u, err = r.resource(kind, namespace).Get(ctx, name, metav1.GetOptions{}); err != nil {
			return nil, err
		}
	}
	return decode[T](u)
}

func decode[T any](u *unstructured.Unstructured) (*T, error) {
	out := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, out); err != nil {
		return nil, fmt.Errorf("%s: %w", describe(u), err)
	}
	return out, nil
}

// affected returns the Applications and bindings of the files, those that use one of their definitions, and the bindings
// of all these Applications.
func (r *run) affected(ctx context.Context) (owners []*unstructured.Unstructured, err error) {
	namespaces := sets.New[string]()
	for _, u := range r.files {
		switch {
		case !isOwn(u):
		case u.GetKind() == applicationKind || u.GetKind() == bindingKind:
			owners = append(owners, u)
			namespaces.Insert(u.GetNamespace())
		case u.GetNamespace() == r.SystemNamespace:
			namespaces.Insert(metav1.NamespaceAll)
		default:
			namespaces.Insert(u.GetNamespace())
		}
	}
	has := func(kind, namespace, name string) bool {
		return slices.ContainsFunc(owners, func(u *unstructured.Unstructured) bool {
			return u.GetKind() == kind && u.GetNamespace() == namespace && u.GetName() == name
		})
	}
	for _, kind := range []string{applicationKind, bindingKind} {
		for _, namespace := range sets.List(namespaces) {
			list, err := r.resource(kind, namespace).List(ctx, metav1.ListOptions{})
			if apierrors.IsNotFound(err) {
				return nil, fmt.Errorf("the cluster does not serve the kind %s: install Trimtab first", kind)
			} else if err != nil {
				return nil, fmt.Errorf("looking for affected objects: %w", err)
			}
			for i := range list.Items {
				u := &list.Items[i]
				application, _, _ := unstructured.NestedString(u.Object, "spec", "application")
				if u.GetDeletionTimestamp() == nil && !has(kind, u.GetNamespace(), u.GetName()) &&
					(has(applicationKind, u.GetNamespace(), application) || r.usesFiles(u)) {
					owners = append(owners, u)
				}
			}
		}
	}
	return owners, nil
}

// usesFiles reports whether an Application's components or a binding's overrides may name a definition of the files.
func (r *run) usesFiles(u *unstructured.Unstructured) bool {
	// An override has the traits of a component.
	owner, err := decode[struct {
		Spec struct {
			Components []v1alpha1.Component `json:"components"`
			Overrides  []v1alpha1.Component `json:"overrides"`
		} `json:"spec"`
	}](u)
	if err != nil {
		return false
	}
	for use := range revision.Uses(slices.Concat(owner.Spec.Components, owner.Spec.Overrides)) {
		name, _, _ := strings.Cut(*use.Type, "@")
		for _, namespace := range []string{u.GetNamespace(), r.SystemNamespace} {
			if r.inFiles(v1alpha1.SchemeGroupVersion.Group, string(use.Kind), namespace, name) != nil {
				return true
			}
		}
	}
	return false
}
