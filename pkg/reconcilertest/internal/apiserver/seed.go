package apiserver

import (
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var seeder = author{client: Seeder, verb: "create", system: true}

// Seed stores an object as if it had long been there, replacing any of the same name, and returns what it stored.
//
// Status, UID, generation, timestamps and managedFields are kept as given, and filled in as on a create if absent. The
// resourceVersion is always the server's. The object is defaulted and validated, and an unknown field is an error. A
// missing namespace is created, and a CRD is served at once. Hooks are not called. No garbage is collected, so that
// owners and dependents can be seeded in any order: call Settle afterwards.
func (s *Server) Seed(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, err := s.plant(obj)
	s.dirty = nil
	if err != nil {
		return nil, fmt.Errorf("seeding %s %q: %w", obj.GetKind(), obj.GetName(), err)
	}
	return e.obj, nil
}

// Settle does what the garbage collector and the namespace and CRD controllers would do about seeded objects.
// Requests need no such call.
func (s *Server) Settle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries(func(key) bool { return true }) {
		s.dirty = append(s.dirty, e.key)
	}
	s.runControllers()
}

func (s *Server) plant(given *object) (*entry, error) {
	res := s.resourceOf(given.GroupVersionKind())
	switch {
	case res == nil || res.is(review):
		return nil, fmt.Errorf("kind %q of %q is not stored: a custom kind needs its CRD first", given.GetKind(), given.GetAPIVersion())
	case res.is(webhookConverted):
		return nil, errNoConverter(res)
	case res.GroupResource() == crds:
		return s.plantDefinition(res, given)
	}
	obj, err := s.prepareSeed(res, given)
	if err != nil {
		return nil, err
	}
	if ns := obj.GetNamespace(); ns != "" && s.find(namespaceKey(ns)) == nil {
		if _, err := s.plant(namespaceNamed(ns)); err != nil {
			return nil, err
		}
	}
	e, err := entryOf(res, obj)
	if err != nil {
		return nil, err
	}
	return s.put(seeder, e), nil
}

// decodeStrictly is decode for an object of a test, in which an unknown field is an error.
func (r *resource) decodeStrictly(given *object) (*object, error) {
	// Going through JSON copies the object, and accepts any Go numbers and slices that a test put in it.
	data, err := given.MarshalJSON()
	if err != nil {
		return nil, err
	}
	obj, unknown, err := r.decode(data)
	if err == nil && len(unknown) > 0 {
		err = errors.New(strings.Join(unknown, ", "))
	}
	return obj, err
}

func (s *Server) prepareSeed(res *resource, given *object) (*object, error) {
	obj, err := res.decodeStrictly(given)
	if err != nil {
		return nil, err
	}
	if !res.is(namespaced) {
		obj.SetNamespace("")
	}
	kept := withOwnMetadata(obj)
	s.name(res, obj, s.find(res.key(obj.GetNamespace(), obj.GetName())))
	if obj, err = s.prepareCreate(res, obj); err != nil {
		return nil, err
	}
	for _, name := range []string{"uid", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"} {
		if v := section(kept, "metadata")[name]; v != nil {
			section(obj, "metadata")[name] = v
		}
	}
	if terminating(obj) && obj.GetDeletionGracePeriodSeconds() == nil {
		obj.SetDeletionGracePeriodSeconds(new(int64))
	}
	if len(section(given, "status")) > 0 {
		copyFields(obj.Object, kept.Object, "status")
		if res.custom != nil {
			return obj, res.invalid(obj, res.custom.validate(obj, nil))
		}
	}
	return obj, nil
}

// identify gives obj the UID and creation time of a new object, or of the one that it replaces.
func (s *Server) identify(res *resource, obj *object, replaces *entry) {
	if replaces != nil {
		copyFields(section(obj, "metadata"), section(replaces.obj, "metadata"), "uid", "creationTimestamp")
		return
	}
	obj.SetUID(s.newUID(res.key(obj.GetNamespace(), obj.GetName())))
	obj.SetCreationTimestamp(metav1.Now())
}
