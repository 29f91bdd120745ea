package apiserver

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Methods of Server in this file expect the caller to hold the lock.

func system(name, verb string) author { return author{client: name, verb: verb, system: true} }

// markDirty queues the objects whose fate a commit can affect: dependents, the object, then whatever waits for it.
func (s *Server) markDirty(c commit) {
	e := cmp.Or(c.after, c.before)
	if c.after == nil || terminating(e.obj) {
		s.dirty = append(s.dirty, s.dependentsOf(e)...)
	}
	s.dirty = append(s.dirty, c.key)
	if c.before != nil {
		for _, ref := range c.before.owners {
			if owner, _ := s.ownerOf(c.before, ref); owner != nil && terminating(owner.obj) {
				s.dirty = append(s.dirty, owner.key)
			}
		}
	}
	if c.after == nil {
		s.dirty = append(s.dirty, namespaceKey(c.key.namespace), definitionKey(c.key.GroupResource))
	}
}

// runControllers works until nothing is left to collect, finalize or establish.
func (s *Server) runControllers() {
	for len(s.dirty) > 0 {
		k := s.dirty[0]
		s.dirty = s.dirty[1:]
		switch k.GroupResource {
		case crds:
			s.syncDefinition(k)
		case namespaces:
			s.syncNamespace(k)
		case events:
			continue // the garbage collector does not watch Events
		}
		if e := s.find(k); e != nil {
			s.collect(e)
		}
	}
}

func (s *Server) dependentsOf(e *entry) []key {
	return slices.SortedFunc(maps.Keys(s.dependents[e.obj.GetUID()]), key.compare)
}

// ownerOf returns the owner that ref names, or nil. It reports false if there is no telling whether that exists: its
// kind is not served, or it is namespaced and the dependent is not.
func (s *Server) ownerOf(e *entry, ref metav1.OwnerReference) (owner *entry, known bool) {
	res := s.resourceOf(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
	if res == nil {
		return nil, s.wasRemoved(ref.UID)
	}
	k := res.key("", ref.Name)
	if res.is(namespaced) {
		if k.namespace = e.key.namespace; k.namespace == "" {
			return nil, false
		}
	}
	if owner = s.find(k); owner != nil && owner.obj.GetUID() == ref.UID {
		return owner, true
	}
	return nil, true
}

// wasRemoved reports whether the collector saw an object go, which it remembers after the object's CRD has gone too.
func (s *Server) wasRemoved(uid types.UID) bool {
	return slices.ContainsFunc(s.history, func(c commit) bool { return c.after == nil && c.before.obj.GetUID() == uid })
}

func deletingDependents(e *entry) bool {
	return terminating(e.obj) && slices.Contains(e.obj.GetFinalizers(), metav1.FinalizerDeleteDependents)
}

func (s *Server) collect(e *entry) {
	switch {
	case !terminating(e.obj):
		s.collectDependent(e)
	case slices.Contains(e.obj.GetFinalizers(), metav1.FinalizerOrphanDependents):
		for _, k := range s.dependentsOf(e) {
			dependent := s.find(k)
			s.setOwners(dependent, slices.DeleteFunc(slices.Clone(dependent.owners), func(r metav1.OwnerReference) bool { return r.UID == e.obj.GetUID() }))
		}
		s.dropFinalizer(GarbageCollector, e.key, metav1.FinalizerOrphanDependents)
	case deletingDependents(e) && !s.blocked(e):
		s.dropFinalizer(GarbageCollector, e.key, metav1.FinalizerDeleteDependents)
	}
}

func (s *Server) blocked(owner *entry) bool {
	uid := owner.obj.GetUID()
	for k := range s.dependents[uid] {
		if k.GroupResource != events && slices.ContainsFunc(s.find(k).owners, func(r metav1.OwnerReference) bool {
			return r.UID == uid && ptr.Deref(r.BlockOwnerDeletion, false)
		}) {
			return true
		}
	}
	return false
}

// collectDependent deletes an object that has lost all its owners, or else forgets those that it has lost.
func (s *Server) collectDependent(e *entry) {
	var solid []metav1.OwnerReference
	awaited := false
	for _, ref := range e.owners {
		switch owner, known := s.ownerOf(e, ref); {
		case !known:
			return
		case owner == nil:
		case deletingDependents(owner):
			awaited = true
		default:
			solid = append(solid, ref)
		}
	}
	if len(solid) == len(e.owners) {
		return
	}
	if len(solid) > 0 {
		s.setOwners(e, solid)
		return
	}
	policy := cmp.Or(policyOf(e.obj.GetFinalizers()), metav1.DeletePropagationBackground)
	if dependents := s.dependentsOf(e); awaited && len(dependents) > 0 {
		policy = metav1.DeletePropagationForeground
		if slices.ContainsFunc(dependents, func(k key) bool { return deletingDependents(s.find(k)) }) {
			e = s.unblockOwners(e) // this may be a cycle, in which each would wait for the other
		}
	}
	s.destroy(system(GarbageCollector, "delete"), e, &metav1.DeleteOptions{PropagationPolicy: &policy})
}

func (s *Server) unblockOwners(e *entry) *entry {
	owners := slices.Clone(e.owners)
	for i, ref := range owners {
		if ptr.Deref(ref.BlockOwnerDeletion, false) {
			owners[i].BlockOwnerDeletion = ptr.To(false)
		}
	}
	return s.setOwners(e, owners)
}

func (s *Server) setOwners(e *entry, owners []metav1.OwnerReference) *entry {
	if len(owners) == 0 {
		owners = nil
	}
	obj := withOwnMetadata(e.obj)
	obj.SetOwnerReferences(owners)
	return s.amend(GarbageCollector, e, obj)
}

func (s *Server) dropFinalizer(controller string, k key, finalizer string) {
	if e := s.find(k); e != nil {
		obj := withOwnMetadata(e.obj)
		setFinalizers(obj, slices.DeleteFunc(obj.GetFinalizers(), func(f string) bool { return f == finalizer }))
		s.amend(controller, e, obj)
	}
}

// amend stores a controller's change, taking the fields that it removed away from their managers.
func (s *Server) amend(controller string, old *entry, obj *object) *entry {
	if section(obj, "metadata")["managedFields"] != nil {
		if tracked, err := old.res.track(old.obj, obj, "", "kube-controller-manager"); err == nil {
			obj = tracked
		}
	}
	return s.overwrite(system(controller, "patch"), old, newEntry(old.res, obj))
}

// purge deletes the objects that a terminating namespace or CRD contains, and reports whether none is left.
func (s *Server) purge(controller string, contains func(key) bool) bool {
	empty := true
	for _, e := range s.entries(contains) {
		gone := false
		if !terminating(e.obj) || removable(e) {
			_, gone = s.destroy(system(controller, "delete"), e, &metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationBackground)})
		}
		empty = empty && gone
	}
	return empty
}
