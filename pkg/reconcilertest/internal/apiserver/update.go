package apiserver

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// errRaced means that the object changed while a write was being worked out without the lock.
var errRaced = errors.New("the object has been modified; please apply your changes to the latest version and try again")

// maxAttempts bounds the retries of a write whose own admission hook keeps changing the object.
const maxAttempts = 1000

// edit computes the object that a write asks for from the live one, which is nil if absent and must not be changed.
type edit func(live *object) (*object, error)

func (s *Server) update(c *call) (reply, error) {
	if s.lookup(c.key()) == nil { // a bad body comes before a missing object
		if _, err := c.decodeBody(c.res); err != nil {
			return reply{}, err
		}
	}
	return s.replyToEdit(c, c.res.is(createOnUpdate), func(live *object) (*object, error) {
		sent, err := c.decodeBody(c.res)
		if err != nil {
			return nil, err
		}
		var liveUID types.UID
		if live != nil {
			liveUID = live.GetUID()
		}
		if uid := sent.GetUID(); uid != "" && uid != liveUID {
			return nil, c.conflict(fmt.Errorf("Precondition failed: UID in precondition: %s, UID in object meta: %s", uid, liveUID)) //nolint:staticcheck // kube-apiserver's wording
		}
		return c.res.track(live, sent, c.Subresource, c.manager())
	})
}

func (c *call) conflict(cause error) error {
	return apierrors.NewConflict(c.res.GroupResource(), c.Name, cause)
}

func (s *Server) replyToEdit(c *call, mayCreate bool, change edit) (reply, error) {
	e, code, err := s.write(c, mayCreate, change)
	if err != nil {
		return reply{}, err
	}
	return c.replyWith(code, e)
}

// write carries out an update or a patch, starting over if another write gets in first.
func (s *Server) write(c *call, mayCreate bool, change edit) (*entry, int, error) {
	for range maxAttempts {
		if old := s.lookup(c.key()); old != nil {
			if e, err := s.replace(c, old, change); !errors.Is(err, errRaced) {
				return e, http.StatusOK, err
			}
			continue
		}
		if !mayCreate {
			return nil, 0, s.notFound(c)
		}
		c.identifyWrite(nil)
		obj, err := c.remembered(sentStage, nil, func() (*object, error) { return change(nil) })
		if err == nil {
			err = s.authorize(c, "create")
		}
		if err != nil {
			return nil, 0, err
		}
		if e, err := s.insert(c, obj); !apierrors.IsAlreadyExists(err) {
			return e, http.StatusCreated, err
		}
	}
	return nil, 0, c.conflict(errRaced)
}

func (s *Server) notFound(c *call) error {
	if c.Verb == "update" && c.Namespace != "" && s.lookup(namespaceKey(c.Namespace)) == nil {
		return apierrors.NewNotFound(namespaces, c.Namespace)
	}
	return apierrors.NewNotFound(c.res.GroupResource(), c.Name)
}

func (s *Server) replace(c *call, old *entry, change edit) (*entry, error) {
	live, err := old.in(c.res)
	if err != nil {
		return nil, err
	}
	c.identifyWrite(old)
	sent, err := c.remembered(sentStage, live, func() (*object, error) { return change(live) })
	if err != nil {
		return nil, err
	}
	obj, err := s.mutate(c, admissionv1.Update, sent, live)
	if err != nil {
		return nil, err
	}
	c.admitted(sent, obj)
	if err := s.checkPrivileges(c, obj, live); err != nil {
		return nil, err
	}
	if err := c.checkVersion(obj, old.version); err != nil {
		return nil, err
	}
	s.mu.Lock()
	obj, err = c.remembered("prepared", live, func() (*object, error) { return s.prepareUpdate(c.res, c.Subresource, obj, live) })
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if err := s.validate(c, admissionv1.Update, obj, live); err != nil {
		return nil, err
	}
	e, err := c.entryFor(obj, len(old.encodings.marked())+len(c.body))
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.find(old.key) != old {
		return nil, errRaced
	}
	if !c.DryRun {
		e = s.overwrite(c.author(), old, e)
		s.runControllers()
	}
	return e, nil
}

// overwrite stores e in place of old, unless that changes nothing or lets a deletion finish. The caller holds the lock.
func (s *Server) overwrite(by author, old, e *entry) *entry {
	switch {
	case removable(e):
		s.remove(by, old)
		return e
	case e.encodings.digest() == old.encodings.digest():
		return old
	}
	return s.put(by, e)
}

func (c *call) checkVersion(obj *object, live int64) error {
	var version uint64
	if text := obj.GetResourceVersion(); text != "" {
		var err error
		if version, err = strconv.ParseUint(text, 10, 64); err != nil {
			return err
		}
	}
	switch {
	case version == 0 && c.res.is(needsVersion):
		return apierrors.NewInvalid(schema.GroupKind{Group: c.res.Group, Kind: c.res.Resource}, c.Name,
			field.ErrorList{field.Invalid(field.NewPath("metadata", "resourceVersion"), version, "must be specified for an update")})
	case version != 0 && version != uint64(live):
		return c.conflict(errRaced)
	}
	return nil
}

// prepareUpdate restores what the write may not change, counts the generation and validates the result. It may change
// obj. The caller holds the lock.
func (s *Server) prepareUpdate(res *resource, subresource string, obj, old *object) (*object, error) {
	obj = res.restoreIgnored(subresource, obj, old)
	metadata, was := section(obj, "metadata"), section(old, "metadata")
	copyFields(metadata, was, "resourceVersion", "generation", "creationTimestamp")
	if obj.GetUID() == "" {
		obj.SetUID(old.GetUID())
	}
	if terminating(old) {
		copyFields(metadata, was, "deletionTimestamp")
	}
	if obj.GetDeletionGracePeriodSeconds() == nil {
		copyFields(metadata, was, "deletionGracePeriodSeconds")
	}
	obj, errs, err := s.applyRules(res, obj, old)
	if err != nil {
		return nil, err
	}
	if subresource != "status" && res.is(hasGeneration) && res.startsGeneration(obj, old) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
	errs = append(errs, res.validateMetadata(obj)...)
	// validateMetadata has covered the managedFields.
	errs = append(errs, validation.ValidateObjectMetaAccessorUpdate(bare(obj), old, field.NewPath("metadata"))...)
	if sameButForManagerTimes(obj, old) {
		obj = withOwnMetadata(old)
	}
	return obj, res.invalid(obj, errs)
}

func (r *resource) restoreIgnored(subresource string, obj, old *object) *object {
	if subresource == "status" && r.custom != nil {
		out := withOwnMetadata(old)
		copyFields(out.Object, obj.Object, "status")
		copyFields(section(out, "metadata"), section(obj, "metadata"), "managedFields")
		return out
	}
	for _, path := range r.ignoredBy(subresource) {
		if len(path) == 1 {
			copyFields(obj.Object, old.Object, path[0])
		} else {
			copyFields(section(obj, path[0]), section(old, path[0]), path[1])
		}
	}
	if subresource == "" && r.GroupResource() == namespaces {
		copyFields(obj.Object, old.Object, "spec") // its finalizers change only through /finalize
	}
	return obj
}

func (r *resource) startsGeneration(obj, old *object) bool {
	if name := r.model.generationMetadata; name != "" && !reflect.DeepEqual(section(obj, "metadata")[name], section(old, "metadata")[name]) {
		return true
	}
	return !reflect.DeepEqual(without(obj.Object, "metadata"), without(old.Object, "metadata"))
}

func without(m map[string]any, names ...string) map[string]any {
	m = maps.Clone(m)
	copyFields(m, nil, names...)
	return m
}

// sameButForManagerTimes recognises a write that changed nothing but was stamped by the field manager all the same.
func sameButForManagerTimes(a, b *object) bool {
	rest := func(obj *object) []map[string]any {
		return []map[string]any{without(obj.Object, "metadata"), without(section(obj, "metadata"), "managedFields")}
	}
	managers := func(obj *object) []string {
		entries, _ := section(obj, "metadata")["managedFields"].([]any)
		var out []string
		for _, e := range entries {
			e, _ := e.(map[string]any)
			out = append(out, fmt.Sprintf("%q", without(e, "time")))
		}
		slices.Sort(out) // their order depends on the times
		return out
	}
	return reflect.DeepEqual(rest(a), rest(b)) && slices.Equal(managers(a), managers(b))
}
