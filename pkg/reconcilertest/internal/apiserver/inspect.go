package apiserver

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The names in Change.Client of changes that no request made.
const (
	Seeder              = "seed"
	GarbageCollector    = "garbage-collector"
	NamespaceController = "namespace-controller"
	CRDController       = "crd-controller"
)

// Change is one committed change. Dry runs, failures and writes that changed nothing leave none.
type Change struct {
	ResourceVersion int64
	// Client is the Client.Name of the writer, or one of the names above when System is set.
	Client string
	// User is who the writer acted as, after impersonation.
	User string
	// System marks seeding and the work of the server's own controllers.
	System bool
	// Verb is what was asked: create, update, patch, apply, delete or deletecollection. An apply can create an
	// object, a delete can merely mark it, and an update can remove it: Before and After tell.
	Verb            string
	Resource        schema.GroupVersionResource
	Subresource     string
	Namespace, Name string
	// Before is nil if the object was created, After if it was removed. Both are in the stored version.
	Before, After *unstructured.Unstructured
}

// ResourceVersion returns the version of the newest change.
func (s *Server) ResourceVersion() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version
}

// Changes returns, oldest first, the changes newer than a resourceVersion. Zero gives them all.
func (s *Server) Changes(after int64) []Change {
	s.mu.Lock()
	defer s.mu.Unlock()
	commits := s.since(after)
	changes := make([]Change, len(commits))
	for i, c := range commits {
		change := Change{
			ResourceVersion: c.version, Client: c.client, User: c.user, System: c.system, Verb: c.verb,
			Subresource: c.subresource, Namespace: c.key.namespace, Name: c.key.name,
		}
		if c.before != nil {
			change.Before, change.Resource = c.before.obj, c.before.res.GroupVersionResource
		}
		if c.after != nil {
			change.After, change.Resource = c.after.obj, c.after.res.GroupVersionResource
		}
		changes[i] = change
	}
	return changes
}

// Snapshot returns every object in its stored version, sorted by group, resource, namespace and name.
func (s *Server) Snapshot() []*unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.snapshotAt != s.version {
		s.snapshot, s.snapshotAt = nil, s.version
		for _, e := range s.entries(func(key) bool { return true }) {
			s.snapshot = append(s.snapshot, e.obj)
		}
	}
	return slices.Clone(s.snapshot)
}

// Mapping says where a kind is served.
type Mapping struct {
	Resource   schema.GroupVersionResource
	Namespaced bool
	// HasStatus is true if the kind has the status subresource.
	HasStatus bool
}

// Mapping answers what discovery would, without a request. It reports false if the kind is not served.
func (s *Server) Mapping(gvk schema.GroupVersionKind) (Mapping, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.resourceOf(gvk)
	if r == nil {
		return Mapping{}, false
	}
	return Mapping{Resource: r.GroupVersionResource, Namespaced: r.is(namespaced), HasStatus: r.is(hasStatus)}, true
}

// Get returns a copy of what an administrator's GET would, or nil if there is no such object. It reports false if
// only a request can tell, as for a kind that is not served or not modelled.
func (s *Server) Get(gvk schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.resourceOf(gvk)
	if r == nil || r.is(review|alwaysEmpty|webhookConverted) {
		return nil, false
	}
	if !r.is(namespaced) {
		namespace = ""
	}
	if e := s.find(r.key(namespace, name)); e != nil {
		obj, err := e.in(r)
		return obj.DeepCopy(), err == nil
	}
	return nil, true
}

// Typed returns a stored object of a built-in kind as its Go type, or nil if obj is not that. Only the result's top level
// and that of its metadata may be changed.
func (s *Server) Typed(obj *unstructured.Unstructured) runtime.Object {
	res := builtins().byKind[obj.GroupVersionKind()]
	if res == nil {
		return nil
	}
	e := s.lookup(res.key(obj.GetNamespace(), obj.GetName()))
	if e == nil || e.obj != obj {
		return nil
	}
	typed, _ := e.typed() // It was stored from its Go type.
	return typed
}

// CheckFields returns an error if part of an object has a field that its kind, if served, would drop or cannot decode.
func (s *Server) CheckFields(part *unstructured.Unstructured) error {
	s.mu.Lock()
	r := s.resourceOf(part.GroupVersionKind())
	s.mu.Unlock()
	if r == nil {
		return nil
	}
	_, err := r.decodeStrictly(part)
	return err
}
