package apiserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metascheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

func (c *call) deleteOptions() (*metav1.DeleteOptions, error) {
	opts := &metav1.DeleteOptions{}
	var err error
	switch {
	case len(c.body) == 0:
		err = metascheme.ParameterCodec.DecodeParameters(c.query, metav1.SchemeGroupVersion, opts)
	case mediaType(c.http) == runtime.ContentTypeProtobuf:
		var envelope runtime.Unknown
		if envelope, err = unwrapProtobuf(c.body); err == nil {
			err = opts.Unmarshal(envelope.Raw)
		}
	default:
		err = json.Unmarshal(c.body, opts)
	}
	if err != nil {
		return nil, badRequest(err)
	}
	if errs := metavalidation.ValidateDeleteOptions(opts); len(errs) > 0 {
		return nil, invalidOptions("DeleteOptions", errs)
	}
	opts.TypeMeta = metaKind("DeleteOptions")
	return opts, nil
}

func (s *Server) delete(c *call) (reply, error) {
	opts, err := c.deleteOptions()
	if err != nil {
		return reply{}, err
	}
	e, gone, err := s.deleteNamed(c, c.Name, opts)
	switch {
	case err != nil:
		return reply{}, err
	case !gone && !ptr.Deref(opts.OrphanDependents, true): //nolint:staticcheck // old clients still send it
		return c.replyWith(http.StatusAccepted, e)
	case !gone || c.res.is(returnsDeleted):
		return c.replyWith(http.StatusOK, e)
	}
	return jsonReply(http.StatusOK, metav1.Status{TypeMeta: statusKind, Status: metav1.StatusSuccess,
		Details: &metav1.StatusDetails{Name: c.Name, Group: c.res.Group, Kind: c.res.Resource, UID: e.obj.GetUID()}})
}

func (s *Server) deleteCollection(c *call) (reply, error) {
	opts, err := c.deleteOptions()
	if err != nil {
		return reply{}, err
	}
	p, err := s.page(c)
	if err != nil {
		return reply{}, err
	}
	for _, e := range p.entries {
		if _, _, err := s.deleteNamed(c, e.key.name, opts); err != nil && !apierrors.IsNotFound(err) {
			return reply{}, err
		}
	}
	return c.replyWithPage(p)
}

func (s *Server) deleteNamed(c *call, name string, opts *metav1.DeleteOptions) (last *entry, gone bool, err error) {
	c.DryRun = len(opts.DryRun) > 0
	if c.res.GroupResource() == namespaces && slices.Contains(permanentNamespaces, name) {
		return nil, false, apierrors.NewForbidden(namespaces, name, errors.New("this namespace may not be deleted"))
	}
	for range maxAttempts {
		old := s.lookup(c.res.key(c.Namespace, name))
		if old == nil {
			return nil, false, apierrors.NewNotFound(c.res.GroupResource(), name)
		}
		if err := checkPreconditions(old.obj, opts.Preconditions); err != nil {
			return nil, false, apierrors.NewConflict(c.res.GroupResource(), name, err)
		}
		live, err := old.in(c.res)
		if err != nil {
			return nil, false, err
		}
		if _, err := s.mutate(c, admissionv1.Delete, nil, live); err != nil {
			return nil, false, err
		}
		if err := s.validate(c, admissionv1.Delete, nil, live); err != nil {
			return nil, false, err
		}
		s.mu.Lock()
		if s.find(old.key) == old {
			last, gone = s.destroy(c.author(), old, opts)
			s.runControllers()
		}
		s.mu.Unlock()
		if last != nil {
			return last, gone, nil
		}
	}
	return nil, false, c.conflict(errRaced)
}

func checkPreconditions(obj *object, p *metav1.Preconditions) error {
	switch {
	case p == nil:
	case p.UID != nil && *p.UID != obj.GetUID():
		return fmt.Errorf("the UID in the precondition (%s) does not match the UID in record (%s)", *p.UID, obj.GetUID())
	case p.ResourceVersion != nil && *p.ResourceVersion != obj.GetResourceVersion():
		return fmt.Errorf("the ResourceVersion in the precondition (%s) does not match the ResourceVersion in record (%s)", *p.ResourceVersion, obj.GetResourceVersion())
	}
	return nil
}

// destroy removes an object, or marks it if finalizers or a grace period hold it. The caller holds the lock.
func (s *Server) destroy(by author, old *entry, opts *metav1.DeleteOptions) (last *entry, gone bool) {
	dryRun := len(opts.DryRun) > 0
	last = old
	if marked := markDeleted(old, opts); marked != nil {
		last = newEntry(old.res, marked)
		switch {
		case dryRun:
		case sameButForManagerTimes(marked, old.obj):
			last = old
		default:
			last = s.put(by, last)
		}
		if !removable(last) {
			return last, false
		}
	}
	if !dryRun {
		s.remove(by, last)
		last = last.at(s.version)
	}
	return last, true
}

// markDeleted returns the object as a delete leaves it in storage, or nil if it is removed without being marked.
func markDeleted(e *entry, opts *metav1.DeleteOptions) *object {
	obj := withOwnMetadata(e.obj)
	if e.key.GroupResource == crds && !terminating(obj) {
		return markDefinitionDeleted(obj)
	}
	setFinalizers(obj, propagationFinalizers(e, opts))
	if e.key.GroupResource == namespaces && (!terminating(obj) || holdsContents(obj)) {
		return markNamespaceDeleted(e.obj, obj)
	}
	grace, graceful := gracePeriod(e, opts)
	pending := ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0)
	deadline := time.Now().Add(time.Duration(grace) * time.Second)
	switch {
	case !graceful && len(obj.GetFinalizers()) == 0:
		return nil
	case !terminating(obj):
		if g := obj.GetGeneration(); g > 0 {
			obj.SetGeneration(g + 1)
		}
	case pending > 0 && grace >= pending:
		return withOwnMetadata(e.obj)
	default:
		deadline = obj.GetDeletionTimestamp().Add(time.Duration(grace-pending) * time.Second)
	}
	obj.SetDeletionTimestamp(&metav1.Time{Time: deadline})
	obj.SetDeletionGracePeriodSeconds(&grace)
	return obj
}

// gracePeriod says how long a Pod is given to stop. Other kinds have no grace period.
func gracePeriod(e *entry, opts *metav1.DeleteOptions) (seconds int64, graceful bool) {
	if e.key.GroupResource != pods {
		return 0, false
	}
	asked := opts.GracePeriodSeconds
	if asked != nil && *asked < 0 {
		asked = ptr.To[int64](1)
	}
	if terminating(e.obj) {
		pending := ptr.Deref(e.obj.GetDeletionGracePeriodSeconds(), 0)
		return min(pending, ptr.Deref(asked, pending)), pending > 0
	}
	if phase := section(e.obj, "status")["phase"]; section(e.obj, "spec")["nodeName"] == nil || phase == "Succeeded" || phase == "Failed" {
		return 0, true
	}
	own, _, _ := unstructured.NestedInt64(e.obj.Object, "spec", "terminationGracePeriodSeconds")
	return ptr.Deref(asked, own), true
}

// propagationFinalizers returns the object's finalizers, with the one that tells the garbage collector the policy.
func propagationFinalizers(e *entry, opts *metav1.DeleteOptions) []string {
	finalizers := e.obj.GetFinalizers()
	policy := ptr.Deref(opts.PropagationPolicy, "")
	if orphan := opts.OrphanDependents; orphan != nil { //nolint:staticcheck // old clients still send it
		policy = metav1.DeletePropagationBackground
		if *orphan {
			policy = metav1.DeletePropagationOrphan
		}
	}
	if policy = cmp.Or(policy, policyOf(finalizers)); policy == "" && e.res.is(orphansByDefault) {
		policy = metav1.DeletePropagationOrphan
	}
	if e.key.GroupResource == events || policy == policyOf(finalizers) {
		return finalizers
	}
	finalizers = slices.DeleteFunc(finalizers, func(f string) bool { return policyOf([]string{f}) != "" })
	switch policy {
	case metav1.DeletePropagationOrphan:
		return append(finalizers, metav1.FinalizerOrphanDependents)
	case metav1.DeletePropagationForeground:
		return append(finalizers, metav1.FinalizerDeleteDependents)
	}
	return finalizers
}

// policyOf returns the policy that finalizers ask for, if any.
func policyOf(finalizers []string) metav1.DeletionPropagation {
	switch {
	case slices.Contains(finalizers, metav1.FinalizerOrphanDependents):
		return metav1.DeletePropagationOrphan
	case slices.Contains(finalizers, metav1.FinalizerDeleteDependents):
		return metav1.DeletePropagationForeground
	}
	return ""
}

func setFinalizers(obj *object, finalizers []string) {
	if len(finalizers) == 0 {
		finalizers = nil
	}
	obj.SetFinalizers(finalizers)
}

// removable reports whether an object has been deleted and nothing holds it any more.
func removable(e *entry) bool {
	return terminating(e.obj) && len(e.obj.GetFinalizers()) == 0 && ptr.Deref(e.obj.GetDeletionGracePeriodSeconds(), 0) == 0 &&
		(e.key.GroupResource != namespaces || !holdsContents(e.obj))
}
