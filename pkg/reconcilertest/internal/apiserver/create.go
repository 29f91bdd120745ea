package apiserver

import (
	"errors"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (s *Server) create(c *call) (reply, error) {
	c.identifyWrite(nil)
	obj, err := c.remembered(sentStage, nil, func() (*object, error) {
		obj, err := c.decodeBody(c.res)
		if err != nil {
			return nil, err
		}
		wipeSystemFields(obj)
		return c.res.track(nil, obj, "", c.manager())
	})
	if err != nil {
		return reply{}, err
	}
	e, err := s.insert(c, obj)
	if err != nil {
		return reply{}, err
	}
	return c.replyWith(http.StatusCreated, e)
}

func wipeSystemFields(obj *object) {
	copyFields(section(obj, "metadata"), nil, "uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "selfLink")
}

// insert admits, validates and stores a new object, for a create or for an update or apply that found nothing.
func (s *Server) insert(c *call, obj *object) (*entry, error) {
	s.mu.Lock()
	err := s.checkRoom(c, obj.GetName())
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	sent := obj
	if obj, err = s.mutate(c, admissionv1.Create, obj, nil); err != nil {
		return nil, err
	}
	c.admitted(sent, obj)
	if err := s.checkPrivileges(c, obj, nil); err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.name(c.res, obj, nil)
	obj, err = c.remembered(obj.GetName()+" "+string(obj.GetUID()), nil, func() (*object, error) { return s.prepareCreate(c.res, obj) })
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if err := s.validate(c, admissionv1.Create, obj, nil); err != nil {
		return nil, err
	}
	if v := obj.GetResourceVersion(); c.Verb == "create" && v != "" && v != "0" && !c.DryRun {
		return nil, errors.New("resourceVersion should not be set on objects to be created")
	}
	e, err := c.entryFor(obj, len(c.body))
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkRoom(c, obj.GetName()); err != nil { // again, since hooks ran without the lock
		return nil, err
	}
	if existing := s.find(e.key); existing != nil {
		err := apierrors.NewAlreadyExists(c.res.GroupResource(), obj.GetName())
		if terminating(existing.obj) {
			err.ErrStatus.Message = "object is being deleted: " + err.ErrStatus.Message
		}
		return nil, err
	}
	if c.DryRun {
		s.serials[e.key]++ // the UID that it was shown is not the one that it would get
		return e, nil
	}
	e = s.put(c.author(), e)
	s.runControllers()
	return e, nil
}

// checkRoom refuses a new object whose namespace or CRD is absent or terminating. The caller holds the lock.
func (s *Server) checkRoom(c *call, name string) error {
	if c.res.custom != nil {
		crd := s.find(definitionKey(c.res.GroupResource()))
		if crd == nil {
			return errNoSuchPath
		}
		if terminating(crd.obj) {
			return apierrors.NewForbidden(c.res.GroupResource(), name, errors.New("create not allowed while custom resource definition is terminating"))
		}
	}
	return s.checkNamespace(c, name)
}

// name gives a new object its name, UID and creation time. The caller holds the lock.
func (s *Server) name(res *resource, obj *object, replaces *entry) {
	wipeSystemFields(obj)
	if prefix := obj.GetGenerateName(); obj.GetName() == "" && prefix != "" {
		obj.SetName(s.generateName(res, obj.GetNamespace(), prefix))
	}
	s.identify(res, obj, replaces)
}

// prepareCreate fills in what else the server decides about a new object, and validates it. It may change obj. The
// caller holds the lock.
func (s *Server) prepareCreate(res *resource, obj *object) (*object, error) {
	if res.is(hasGeneration) {
		obj.SetGeneration(1)
	}
	if res.is(hasStatus) && (res.custom != nil || res.kind != "Node") { // a kubelet registers its Node with a status
		empty, err := res.empty()
		if err != nil {
			return nil, err
		}
		copyFields(obj.Object, empty.Object, "status")
	}
	obj, errs, err := s.applyRules(res, obj, nil)
	if err != nil {
		return nil, err
	}
	return obj, res.invalid(obj, append(res.validateMetadata(obj), errs...))
}

func (r *resource) validateMetadata(obj *object) field.ErrorList {
	path := field.NewPath("metadata")
	errs := validation.ValidateObjectMetaAccessor(obj, r.is(namespaced), r.validName, path)
	if r.model.qualifiedFinalizers {
		errs = append(errs, validateFinalizerDomains(obj.GetFinalizers(), path.Child("finalizers"))...)
	}
	return errs
}
