package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// typed adapts a function of T to admission requests.
type typed[T reconciler.Object] struct {
	fn       func(context.Context, T) error
	mutating bool
	// wholeObjects shows a write to scale as one to the object.
	wholeObjects bool
}

func (t typed[T]) admit(ctx context.Context, req *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	if t.wholeObjects && req.SubResource == scaleSubresource {
		var err error
		if req, err = wholeObjectRequest(ctx, req); err != nil {
			return webhook.Undecided(err)
		}
	}
	resp := t.decide(ctx, req)
	if (resp.Allowed && len(resp.Patch) == 0) || len(webhook.RemovedFinalizers(req)) == 0 {
		return resp
	}
	// An object that was stored before a rule existed must not be trapped by it. So the removal of finalizers is denied
	// only by a handler that would admit the object unchanged, and carries no mutation for a later handler to deny.
	if resp.Allowed {
		return &admissionv1.AdmissionResponse{Allowed: true, Warnings: resp.Warnings}
	}
	unchanged := *req
	unchanged.Object, unchanged.DryRun = req.OldObject, new(true)
	if denies(resp) && denies(t.decide(ctx, &unchanged)) {
		return &admissionv1.AdmissionResponse{Allowed: true}
	}
	return resp
}

func denies(resp *admissionv1.AdmissionResponse) bool {
	return !resp.Allowed && resp.Result.Code == http.StatusForbidden
}

func (t typed[T]) decide(ctx context.Context, req *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	call := &call{request: req}
	patch, err := t.run(context.WithValue(ctx, callKey{}, call), call)
	resp := &admissionv1.AdmissionResponse{Allowed: err == nil, Warnings: call.takeWarnings()}
	if _, denied := errors.AsType[*denial](err); denied {
		resp.Result = &metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: err.Error(),
		}
	} else if err != nil {
		return webhook.Undecided(err)
	}
	if len(patch) > 0 {
		resp.Patch, resp.PatchType = patch, new(admissionv1.PatchTypeJSONPatch)
	}
	return resp
}

// run calls the function, and returns the patch if it changed anything.
func (t typed[T]) run(ctx context.Context, call *call) ([]byte, error) {
	req := call.request
	raw := req.Object.Raw
	if req.Operation == admissionv1.Delete {
		raw = req.OldObject.Raw
	}
	obj, err := decode[T](raw, req)
	if err != nil {
		return nil, fmt.Errorf("reading the %s: %w", req.Kind.Kind, err)
	}
	if req.Operation == admissionv1.Update || req.Operation == admissionv1.Delete {
		if call.old, err = decode[T](req.OldObject.Raw, req); err != nil {
			return nil, fmt.Errorf("reading the old %s: %w", req.Kind.Kind, err)
		}
	}
	if !t.mutating {
		return nil, t.fn(ctx, obj)
	}

	before, err := json.Marshal(obj)
	if err != nil {
		return nil, fmt.Errorf("encoding the %s: %w", req.Kind.Kind, err)
	}
	if err := t.fn(ctx, obj); err != nil {
		return nil, err
	}
	after, err := json.Marshal(obj)
	if err != nil {
		return nil, fmt.Errorf("encoding the mutated %s: %w", req.Kind.Kind, err)
	}
	return makePatch(raw, before, after)
}

func decode[T reconciler.Object](raw []byte, req *admissionv1.AdmissionRequest) (T, error) {
	obj := kube.New[T]()
	if len(raw) == 0 {
		return obj, errors.New("the request does not hold it")
	}
	if err := kjson.Unmarshal(raw, obj); err != nil {
		return obj, err
	}
	// A request about a Namespace gives its name as the namespace.
	if isNamespace := req.Kind.Group == "" && req.Kind.Kind == "Namespace"; !isNamespace && obj.GetNamespace() == "" {
		obj.SetNamespace(req.Namespace)
	}
	return obj, nil
}
