package apiserver

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type object = unstructured.Unstructured

// trait is one way in which kube-apiserver treats some resources differently from others.
type trait uint

const (
	namespaced       trait = 1 << iota
	hasStatus              // status is written only through its subresource
	hasGeneration          // generation counts changes to anything but metadata and status
	createOnUpdate         // a PUT creates what is absent
	needsVersion           // a PUT must carry a resourceVersion
	returnsDeleted         // a DELETE answers with the object, not a Status
	orphansByDefault       // a DELETE without a policy keeps the dependents
	review                 // answered, never stored
	alwaysEmpty            // can be listed and watched, and nothing else
	webhookConverted       // a CRD version that only a conversion webhook could serve
)

// resource is one version of one kind. It is immutable and shared by all servers.
type resource struct {
	schema.GroupVersionResource
	kind, listKind, singular string
	shortNames, categories   []string
	traits                   trait
	validName                validation.ValidateNameFunc
	selectable               []string // field selector labels, besides name and namespace
	scale                    *scalePaths
	model                    model                  // for built-in kinds
	custom                   *customSchema          // for custom resources
	storage                  *resource              // the version that is stored, perhaps this one
	converter                Converter              // set only in one server's own copy
	managers                 sync.Map               // subresource → *managedfields.FieldManager
	zero                     atomic.Pointer[object] // what empty returns a copy of
}

func (r *resource) is(t trait) bool { return r.traits&t != 0 }

func (r *resource) gvk() schema.GroupVersionKind { return r.GroupVersion().WithKind(r.kind) }

func (r *resource) key(namespace, name string) key {
	return key{GroupResource: r.storage.GroupResource(), namespace: namespace, name: name}
}

func (r *resource) verbs() []string {
	switch {
	case r.is(review):
		return []string{"create"}
	case r.GroupResource() == namespaces:
		return []string{"create", "delete", "get", "list", "patch", "update", "watch"}
	}
	return []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}
}

func (r *resource) subresources() []string {
	var names []string
	if r.GroupResource() == namespaces {
		names = append(names, "finalize")
	}
	if r.scale != nil {
		names = append(names, "scale")
	}
	if r.is(hasStatus) {
		names = append(names, "status")
	}
	return names
}

func subresourceVerbs(name string) []string {
	if name == "finalize" {
		return []string{"update"}
	}
	return []string{"get", "patch", "update"}
}

// resourceFor returns nil if nothing is served there. The caller holds the lock.
func (s *Server) resourceFor(gvr schema.GroupVersionResource) *resource {
	if r := builtins().byResource[gvr]; r != nil {
		return r
	}
	for _, r := range s.definitions[gvr.GroupResource().String()].served {
		if r.Version == gvr.Version {
			return r
		}
	}
	return nil
}

// resourceOf returns nil if the kind is not served. The caller holds the lock.
func (s *Server) resourceOf(gvk schema.GroupVersionKind) *resource {
	if r := builtins().byKind[gvk]; r != nil {
		return r
	}
	for _, d := range s.definitions {
		for _, r := range d.served {
			if r.gvk() == gvk {
				return r
			}
		}
	}
	return nil
}

// served lists every resource, built-in ones first. The caller holds the lock.
func (s *Server) served() []*resource {
	all := slices.Clone(builtins().all)
	for _, name := range slices.Sorted(maps.Keys(s.definitions)) {
		all = append(all, s.definitions[name].served...)
	}
	return all
}

// convert returns obj in another version of its kind, leaving obj as it is.
func convert(obj *object, to schema.GroupVersion) *object {
	from := obj.GroupVersionKind()
	if from.GroupVersion() == to {
		return obj
	}
	out := withOwnMetadata(obj)
	out.SetAPIVersion(to.String())
	if from.Group != to.Group {
		renameEventFields(out, to.Group == "")
	}
	return out
}

// renameEventFields converts between core and events.k8s.io Events, the one kind that two groups share.
func renameEventFields(event *object, toCore bool) {
	for _, names := range [][2]string{
		{"involvedObject", "regarding"}, {"message", "note"}, {"reportingComponent", "reportingController"},
		{"source", "deprecatedSource"}, {"count", "deprecatedCount"},
		{"firstTimestamp", "deprecatedFirstTimestamp"}, {"lastTimestamp", "deprecatedLastTimestamp"},
	} {
		from, to := names[0], names[1]
		if toCore {
			from, to = to, from
		}
		copyField(event.Object, to, event.Object, from)
		delete(event.Object, from)
	}
	if !toCore { // unlike a core Event, it omits these when they are empty
		maps.DeleteFunc(event.Object, func(name string, value any) bool { return strings.HasPrefix(name, "reporting") && value == "" })
	}
}

// withOwnMetadata copies obj just deeply enough that its top-level and metadata fields can be replaced.
func withOwnMetadata(obj *object) *object {
	out := &object{Object: maps.Clone(obj.Object)}
	out.Object["metadata"] = maps.Clone(section(obj, "metadata"))
	return out
}

// section returns a top-level field of obj, or an empty map that is not part of it.
func section(obj *object, name string) map[string]any {
	if m, ok := obj.Object[name].(map[string]any); ok && m != nil {
		return m
	}
	return map[string]any{}
}

// copyField makes a field of dst what a field of src is, absent included.
func copyField(dst map[string]any, dstName string, src map[string]any, srcName string) {
	if v, ok := src[srcName]; ok {
		dst[dstName] = v
	} else {
		delete(dst, dstName)
	}
}

func copyFields(dst, src map[string]any, names ...string) {
	for _, name := range names {
		copyField(dst, name, src, name)
	}
}

func terminating(obj *object) bool { return section(obj, "metadata")["deletionTimestamp"] != nil }
