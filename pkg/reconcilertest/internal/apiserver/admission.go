package apiserver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// Hook is an in-process admission webhook.
type Hook struct {
	// Name appears in the message of a denial.
	Name string
	// Mutating hooks run before validation and may return a JSON patch. The others run after it and may not.
	Mutating bool
	// Admit sees every create, update and delete that a request makes, subresources included, and should allow
	// those that are not its business. It runs on the requester's goroutine with no lock held, so it may call the
	// server. A nil response fails the request, as an unreachable webhook would.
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
		req, err := s.admissionRequest(c, op, obj, old)
		if err != nil {
			return nil, err
		}
		resp := h.Admit(c.http.Context(), req)
		if resp == nil {
			return nil, apierrors.NewInternalError(fmt.Errorf("failed calling webhook %q: it returned no response", h.Name))
		}
		c.warnings = append(c.warnings, resp.Warnings...)
		if !resp.Allowed {
			return nil, denial(h.Name, resp.Result)
		}
		if len(resp.Patch) == 0 {
			continue
		}
		if !mutating || obj == nil {
			return nil, apierrors.NewInternalError(fmt.Errorf("webhook %q returned a patch, but it is validating or the request is a delete", h.Name))
		}
		data, err := applyJSONPatch(req.Object.Raw, resp.Patch)
		if err == nil {
			obj, _, err = c.res.decode(data)
		}
		if err != nil {
			return nil, apierrors.NewInternalError(fmt.Errorf("the patch of webhook %q: %w", h.Name, err))
		}
		if err := c.place(obj); err != nil {
			return nil, err
		}
	}
	return obj, nil
}

func (s *Server) admissionRequest(c *call, op admissionv1.Operation, obj, old *object) (*admissionv1.AdmissionRequest, error) {
	kind, resource := metav1.GroupVersionKind(c.res.gvk()), metav1.GroupVersionResource(c.Resource)
	s.mu.Lock()
	uid := s.newUID(key{name: fmt.Sprint("admission ", s.version)})
	s.mu.Unlock()
	req := &admissionv1.AdmissionRequest{
		UID: uid, Kind: kind, RequestKind: &kind, Resource: resource, RequestResource: &resource,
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
	if err == nil && obj != nil {
		req.Object.Raw, err = json.Marshal(obj.Object)
	}
	if err == nil && old != nil {
		req.OldObject.Raw, err = json.Marshal(old.Object)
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
