package apiserver

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

var permanentNamespaces = []string{metav1.NamespaceDefault, metav1.NamespacePublic, metav1.NamespaceSystem}

func namespaceKey(name string) key { return key{GroupResource: namespaces, name: name} }

func namespaceNamed(name string) *object {
	return &object{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}}
}

// initialNamespaces are shared by all servers. They date from the moment at which a synctest clock starts.
var initialNamespaces = sync.OnceValue(func() []*entry {
	var entries []*entry
	for i, name := range []string{metav1.NamespaceDefault, corev1.NamespaceNodeLease, metav1.NamespacePublic, metav1.NamespaceSystem} {
		obj := namespaceNamed(name)
		obj.SetUID(new(Server).newUID(namespaceKey(name)))
		obj.SetResourceVersion(strconv.Itoa(i + 1))
		obj.SetCreationTimestamp(metav1.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC))
		obj.SetLabels(map[string]string{corev1.LabelMetadataName: name})
		obj.Object["spec"] = map[string]any{"finalizers": []any{string(corev1.FinalizerKubernetes)}}
		obj.Object["status"] = map[string]any{"phase": string(corev1.NamespaceActive)}
		entries = append(entries, newEntry(builtins().byKind[obj.GroupVersionKind()], obj))
	}
	return entries
})

func defaultNamespace(ns *corev1.Namespace) {
	if ns.Name != "" {
		metav1.SetMetaDataLabel(&ns.ObjectMeta, corev1.LabelMetadataName, ns.Name)
	}
	orDefault(&ns.Status.Phase, corev1.NamespaceActive)
}

func namespaceRules(_ *Server, _ *faults, ns, old *corev1.Namespace) {
	defaultNamespace(ns) // again, now that a generated name is known
	if old == nil && !slices.Contains(ns.Spec.Finalizers, corev1.FinalizerKubernetes) {
		ns.Spec.Finalizers = append(ns.Spec.Finalizers, corev1.FinalizerKubernetes)
	}
}

// checkNamespace refuses a new object outside an active namespace. The caller holds the lock.
func (s *Server) checkNamespace(c *call, name string) error {
	if c.Namespace == "" {
		return nil
	}
	ns := s.find(namespaceKey(c.Namespace))
	if ns == nil {
		return apierrors.NewNotFound(namespaces, c.Namespace)
	}
	if !terminating(ns.obj) {
		return nil
	}
	err := apierrors.NewForbidden(c.res.GroupResource(), name, fmt.Errorf("unable to create new content in namespace %s because it is being terminated", c.Namespace))
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type: corev1.NamespaceTerminatingCause, Field: "metadata.namespace", Message: fmt.Sprintf("namespace %s is being terminated", c.Namespace),
	}}
	return err
}

func contentFinalizers(ns *object) []string {
	finalizers, _, _ := unstructured.NestedStringSlice(ns.Object, "spec", "finalizers")
	return finalizers
}

func holdsContents(ns *object) bool { return len(contentFinalizers(ns)) > 0 }

// markNamespaceDeleted finishes marking ns, a copy of old. A second delete changes nothing.
func markNamespaceDeleted(old, ns *object) *object {
	if terminating(old) {
		return withOwnMetadata(old)
	}
	ns.SetDeletionTimestamp(ptr.To(metav1.Now()))
	status := without(section(ns, "status"))
	status["phase"] = string(corev1.NamespaceTerminating)
	ns.Object["status"] = status
	return ns
}

// syncNamespace empties a terminating namespace and then lets it go. The caller holds the lock.
func (s *Server) syncNamespace(k key) {
	e := s.find(k)
	if e == nil || !terminating(e.obj) || !slices.Contains(contentFinalizers(e.obj), string(corev1.FinalizerKubernetes)) {
		return
	}
	if !s.purge(NamespaceController, func(o key) bool { return o.namespace == k.name }) {
		return
	}
	var others []any
	for _, f := range contentFinalizers(e.obj) {
		if f != string(corev1.FinalizerKubernetes) {
			others = append(others, f)
		}
	}
	ns, spec := withOwnMetadata(e.obj), map[string]any{}
	if others != nil {
		spec["finalizers"] = others
	}
	ns.Object["spec"] = spec
	s.amend(NamespaceController, e, ns)
}
