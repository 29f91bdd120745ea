package apiserver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// Hook is an in-process admission webhook.
type Hook struct {
	// Name appears in the message of a denial.
	Name string
	// Mutating hooks run before validation and may return a JSON patch. The others run after it and may not.
	Mutating bool
	// Matches, if set, picks requests by their operation, resource and namespace; they hold no object. A request that
	// it takes only in another version of a custom resource is converted, unless Exact is set.
	Matches func(*admissionv1.AdmissionRequest) bool
	Exact   bool
	// Admit sees each create, update and delete that matches, subresources included. It runs on the requester's
	// goroutine with no lock held, so it may call the server. A nil response fails the request, as an unreachable webhook would.
	Admit func(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse
}

// AddHook adds a hook, to run after the earlier ones of its sort.
func (s *Server) AddHook(h Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hooks = append(s.hooks, h)
}

func (s *Server) mutate(c *call, op admissionv1.Operation, obj, old *object) (*object, error) {
	return s.runHooks(c, true, op, obj, old)
}

func (s *Server) validate(c *call, op admissionv1.Operation, obj, old *object) error {
	_, err := s.runHooks(c, false, op, obj, old)
	return err
}

func (s *Server) runHooks(c *call, mutating bool, op admissionv1.Operation, obj, old *object) (*object, error) {
	s.mu.Lock()
	hooks := s.hooks
	s.mu.Unlock()
	for _, h := range hooks {
		if h.Mutating != mutating {
			continue
		}
		res := s.versionFor(h, c, op)
		if res == nil {
			continue
		}
		var err error
		if obj, err = s.runHook(h, c, res, op, obj, old); err != nil {
			return nil, err
		}
	}
	return obj, nil
}

// versionFor returns the version in which a hook takes a request, or nil.
func (s *Server) versionFor(h Hook, c *call, op admissionv1.Operation) *resource {
	if h.Matches == nil {
		return c.res
	}
	versions := []*resource{c.res}
	if c.res.custom != nil && !h.Exact {
		s.mu.Lock()
		versions = append(versions, s.definitions[c.res.GroupResource().String()].served...)
		s.mu.Unlock()
	}
	for _, res := range versions {
		if (c.Subresource == "" || slices.Contains(res.subresources(), c.Subresource)) && h.Matches(&admissionv1.AdmissionRequest{
			Operation: op, Resource: metav1.GroupVersionResource(res.GroupVersionResource), SubResource: c.Subresource, Namespace: c.Namespace,
		}) {
			return res
		}
	}
	return nil
}

// runHook shows a hook the request in the version res, and returns obj with its patch.
func (s *Server) runHook(h Hook, c *call, res *resource, op admissionv1.Operation, obj, old *object) (*object, error) {
	req, err := s.admissionRequest(c, res, op, obj, old)
	if err != nil {
		return nil, err
	}
	resp := h.Admit(c.http.Context(), req)
	if resp == nil {
		return nil, apierrors.NewInternalError(fmt.Errorf("failed calling webhook %q: it returned no response", h.Name))
	}
	c.warnings = append(c.warnings, resp.Warnings...)
	switch {
	case !resp.Allowed:
		return nil, denial(h.Name, resp.Result)
	case len(resp.Patch) == 0, h.Mutating && (string(resp.Patch) == "[]" || string(resp.Patch) == "null"):
		return obj, nil
	case !h.Mutating || obj == nil:
		return nil, apierrors.NewInternalError(fmt.Errorf("webhook %q returned a patch, but it is validating or the request is a delete", h.Name))
	}
	data, err := applyJSONPatch(req.Object.Raw, resp.Patch)
	if err == nil {
		obj, err = c.fromHook(res, data, obj)
	}
	if err != nil {
		return nil, apierrors.NewInternalError(fmt.Errorf("the patch of webhook %q: %w", h.Name, err))
	}
	return obj, c.place(obj)
}

// forHook encodes obj, which may be nil, as a hook of the version res is sent it.
func (c *call) forHook(res *resource, obj *object) (_ []byte, err error) {
	switch {
	case obj == nil:
		return nil, nil
	case c.Subresource == "scale":
		obj, err = c.res.scaleOf(obj)
	default:
		obj, err = res.receive(obj, c.res)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(obj.Object)
}

// fromHook is the inverse of forHook, for what a hook made of was.
func (c *call) fromHook(res *resource, data []byte, was *object) (*object, error) {
	if c.Subresource == "scale" {
		scale, _, err := scaleResource.decode(data)
		if err != nil {
			return nil, err
		}
		replicas, _, _ := unstructured.NestedInt64(scale.Object, "spec", "replicas")
		obj := was.DeepCopy()
		return obj, unstructured.SetNestedField(obj.Object, replicas, steps(c.res.scale.spec)...)
	}
	obj, _, err := res.decode(data)
	if err != nil {
		return nil, err
	}
	return c.res.receive(obj, res)
}

func (s *Server) admissionRequest(c *call, res *resource, op admissionv1.Operation, obj, old *object) (*admissionv1.AdmissionRequest, error) {
	kind, requestKind := metav1.GroupVersionKind(res.gvk()), metav1.GroupVersionKind(c.res.gvk())
	if c.Subresource == "scale" {
		kind = metav1.GroupVersionKind(scaleResource.gvk())
		requestKind = kind
	}
	s.mu.Lock()
	uid := s.newUID(key{name: fmt.Sprint("admission ", s.version)})
	s.mu.Unlock()
	req := &admissionv1.AdmissionRequest{
		UID: uid, Kind: kind, RequestKind: &requestKind,
		Resource: metav1.GroupVersionResource(res.GroupVersionResource), RequestResource: new(metav1.GroupVersionResource(c.Resource)),
		SubResource: c.Subresource, RequestSubResource: c.Subresource,
		Name: cmp.Or(obj, old).GetName(), Namespace: c.Namespace,
		Operation: op, UserInfo: c.user, DryRun: ptr.To(c.DryRun),
	}
	var options runtime.Object
	var err error
	if op == admissionv1.Delete {
		options, err = c.deleteOptions()
	} else { // a patch is shown as the create or update that it amounts to
		as := *c
		if as.Verb = "update"; op == admissionv1.Create {
			as.Verb = "create"
		}
		options, _ = as.writeOptions()
	}
	if err == nil {
		req.Options.Raw, err = json.Marshal(options)
	}
	if err == nil {
		req.Object.Raw, err = c.forHook(res, obj)
	}
	if err == nil {
		req.OldObject.Raw, err = c.forHook(res, old)
	}
	return req, err
}

func denial(hook string, result *metav1.Status) error {
	status := ptr.Deref(result, metav1.Status{})
	status.Status, status.Code = metav1.StatusFailure, max(status.Code, http.StatusBadRequest)
	why := " without explanation"
	if text := cmp.Or(status.Message, string(status.Reason)); text != "" {
		why = ": " + text
	}
	status.Message = fmt.Sprintf("admission webhook %q denied the request%s", hook, why)
	return &apierrors.StatusError{ErrStatus: status}
}
