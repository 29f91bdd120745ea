package apiserver

import (
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func (s *Server) serve(c *call) (reply, error) {
	if len(c.body) > maxBodyBytes {
		return reply{}, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", maxBodyBytes))
	}
	if err := s.authenticate(c); err != nil {
		return reply{}, err
	}
	if c.Resource.Resource == "" {
		return s.discover(c)
	}
	if err := s.authorize(c, c.Verb); err != nil {
		return reply{}, err
	}
	if err := s.resolve(c); err != nil {
		return reply{}, err
	}
	if err := c.checkOptions(); err != nil {
		return reply{}, err
	}
	switch {
	case c.res.is(review):
		return s.review(c)
	case c.Subresource == "scale":
		return s.scale(c)
	}
	switch c.Verb {
	case "get":
		return s.get(c)
	case "list":
		return s.list(c)
	case "watch":
		return s.watch(c)
	case "create":
		return s.create(c)
	case "update":
		return s.update(c)
	case "patch":
		return s.patch(c)
	case "delete":
		return s.delete(c)
	default:
		return s.deleteCollection(c)
	}
}

// resolve finds the call's resource and checks that it has the path and verb asked for.
func (s *Server) resolve(c *call) error {
	s.mu.Lock()
	c.res = s.resourceFor(c.Resource)
	s.mu.Unlock()
	if c.res == nil {
		if slices.Contains(unmodelledResources, c.Resource) {
			return notModelled("%s in %s", c.Resource.Resource, c.Resource.GroupVersion())
		}
		return errNoSuchPath
	}
	if c.res.is(webhookConverted) {
		return errNoConverter(c.res)
	}
	if slices.Contains(unmodelledSubresources[c.res.GroupResource()], c.Subresource) {
		return notModelled("%s/%s", c.res.Resource, c.Subresource)
	}
	acrossNamespaces := c.res.is(namespaced) && c.Namespace == ""
	collection := c.Verb == "list" || c.Verb == "watch"
	if c.res.is(alwaysEmpty) && !collection {
		return notModelled("to %s %s", c.Verb, c.res.GroupResource())
	}
	if !c.res.is(namespaced) && c.Namespace != "" || acrossNamespaces && c.Name != "" && !collection {
		return errNoSuchPath
	}
	verbs := c.res.verbs()
	if c.Subresource != "" {
		if !slices.Contains(c.res.subresources(), c.Subresource) {
			if c.res.custom != nil {
				return apierrors.NewNotFound(c.res.GroupResource(), c.Name)
			}
			return errNoSuchPath
		}
		verbs = subresourceVerbs(c.Subresource)
	}
	named := c.Verb == "get" || c.Verb == "update" || c.Verb == "patch" || c.Verb == "delete"
	if !slices.Contains(verbs, c.Verb) || !collection && (acrossNamespaces || named != (c.Name != "")) {
		return errNoSuchMethod
	}
	return nil
}

// writeOptions returns the options of a create, update or patch, as admission hooks are shown them.
func (c *call) writeOptions() (runtime.Object, field.ErrorList) {
	dryRun, manager, validation := c.query["dryRun"], c.query.Get("fieldManager"), c.query.Get("fieldValidation")
	switch c.Verb {
	case "create":
		o := &metav1.CreateOptions{TypeMeta: metaKind("CreateOptions"), DryRun: dryRun, FieldManager: manager, FieldValidation: validation}
		return o, metavalidation.ValidateCreateOptions(o)
	case "update":
		o := &metav1.UpdateOptions{TypeMeta: metaKind("UpdateOptions"), DryRun: dryRun, FieldManager: manager, FieldValidation: validation}
		return o, metavalidation.ValidateUpdateOptions(o)
	case "patch":
		o := &metav1.PatchOptions{TypeMeta: metaKind("PatchOptions"), DryRun: dryRun, FieldManager: manager, FieldValidation: validation}
		if c.query.Has("force") {
			o.Force = ptr.To(c.force())
		}
		return o, metavalidation.ValidatePatchOptions(o, c.PatchType)
	}
	return nil, nil
}

func (c *call) force() bool {
	values, force := c.query["force"], false
	return runtime.Convert_Slice_string_To_bool(&values, &force, nil) == nil && force
}

func (c *call) checkOptions() error {
	if opts, errs := c.writeOptions(); len(errs) > 0 {
		return invalidOptions(opts.GetObjectKind().GroupVersionKind().Kind, errs)
	}
	return nil
}

func metaKind(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: kind}
}

func invalidOptions(kind string, errs field.ErrorList) error {
	return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: kind}, "", errs)
}

var (
	errNoSuchPath   = failure(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource")
	errNoSuchMethod = failure(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, "the server does not allow this method on the requested resource")
)

func failure(code int32, reason metav1.StatusReason, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message}}
}

func notModelled(format string, args ...any) error {
	return failure(http.StatusNotImplemented, "NotImplemented",
		"the in-memory API server does not model "+fmt.Sprintf(format, args...)+": test this against a real cluster")
}
