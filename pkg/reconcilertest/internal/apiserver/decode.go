package apiserver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// message is the protobuf side of every built-in type.
type message interface {
	Reset()
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// unwrapProtobuf opens the envelope in which typed clients send built-in kinds.
func unwrapProtobuf(body []byte) (runtime.Unknown, error) {
	var envelope runtime.Unknown
	data, ok := bytes.CutPrefix(body, []byte("k8s\x00"))
	if !ok {
		return envelope, apierrors.NewBadRequest("the body is not Kubernetes protobuf")
	}
	return envelope, badRequest(envelope.Unmarshal(data))
}

func badRequest(err error) error {
	if err == nil {
		return nil
	}
	return apierrors.NewBadRequest(err.Error())
}

func unsupportedMedia(accepted ...string) error {
	return failure(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
		"the body of the request was in an unknown format - accepted media types include: "+strings.Join(accepted, ", "))
}

// bodyJSON returns the body of a create or update as JSON, however it was sent.
func (c *call) bodyJSON() ([]byte, error) {
	switch t := mediaType(c.http); {
	case t == "" || t == runtime.ContentTypeJSON:
		return c.body, nil
	case t == runtime.ContentTypeYAML:
		data, err := yaml.YAMLToJSON(c.body)
		return data, badRequest(err)
	case t != runtime.ContentTypeProtobuf:
		return nil, unsupportedMedia(runtime.ContentTypeJSON, runtime.ContentTypeYAML, runtime.ContentTypeProtobuf)
	}
	envelope, err := unwrapProtobuf(c.body)
	if err != nil {
		return nil, err
	}
	typed, err := newTyped(envelope.GroupVersionKind())
	m, ok := typed.(message)
	if err != nil || !ok {
		return nil, unsupportedMedia(runtime.ContentTypeJSON, runtime.ContentTypeYAML)
	}
	if err := m.Unmarshal(envelope.Raw); err != nil {
		return nil, badRequest(err)
	}
	typed.GetObjectKind().SetGroupVersionKind(envelope.GroupVersionKind())
	return json.Marshal(typed)
}

func parseObject(data []byte) (*object, error) {
	obj := &object{}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &obj.Object); err != nil {
		return nil, badRequest(err)
	}
	if obj.Object == nil {
		return nil, apierrors.NewBadRequest("the body is not an object")
	}
	return obj, nil
}

// decodeBody returns the object that a create or update carries, as res describes it.
func (c *call) decodeBody(res *resource) (*object, error) {
	data, err := c.bodyJSON()
	if err != nil {
		return nil, err
	}
	obj, unknown, err := res.decode(data)
	if err == nil {
		err = c.reportUnknown(unknown)
	}
	if err != nil {
		if apierrors.IsInvalid(err) {
			return nil, err
		}
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%s in version %q cannot be handled as a %[1]s: %[3]v", res.kind, res.Version, err))
	}
	return obj, c.place(obj)
}

// reportUnknown deals with dropped fields as the request's fieldValidation says.
func (c *call) reportUnknown(unknown []string) error {
	switch c.query.Get("fieldValidation") {
	case metav1.FieldValidationIgnore:
	case metav1.FieldValidationStrict:
		if len(unknown) > 0 {
			return fmt.Errorf("strict decoding error: %s", strings.Join(unknown, ", "))
		}
	default:
		c.warnings = append(c.warnings, unknown...)
	}
	return nil
}

// place checks obj's name and namespace against the URL, and fills in the namespace.
func (c *call) place(obj *object) error {
	if ns := obj.GetNamespace(); c.res.is(namespaced) && ns != "" && ns != c.Namespace {
		return apierrors.NewBadRequest("the namespace of the provided object does not match the namespace sent on the request")
	}
	obj.SetNamespace(c.Namespace)
	if c.Verb != "create" && obj.GetName() != c.Name {
		return apierrors.NewBadRequest(fmt.Sprintf("the name of the object (%s) does not match the name on the URL (%s)", obj.GetName(), c.Name))
	}
	return nil
}

// decode turns JSON into a defaulted object of r's kind, and describes the unknown fields that it dropped.
func (r *resource) decode(data []byte) (obj *object, unknown []string, err error) {
	if r.custom != nil {
		if obj, err = parseObject(data); err != nil {
			return nil, nil, err
		}
		if obj.GetKind() == "" || obj.GetAPIVersion() != r.GroupVersion().String() {
			return nil, nil, r.wrongKind(obj.GroupVersionKind())
		}
		if obj.GetKind() != r.kind {
			return nil, nil, r.invalid(obj, field.ErrorList{field.Invalid(field.NewPath("kind"), obj.GetKind(), "must be "+r.kind)})
		}
		unknown, err = r.custom.coerce(obj)
		return obj, unknown, err
	}
	typed, err := newTyped(r.gvk())
	if err != nil {
		return nil, nil, err
	}
	strict, err := kjson.UnmarshalStrict(data, typed)
	if err != nil {
		return nil, nil, err
	}
	for _, e := range strict {
		unknown = append(unknown, e.Error())
	}
	got := typed.GetObjectKind().GroupVersionKind()
	if cmp.Or(got.Kind, r.kind) != r.kind || got.Version != "" && got.GroupVersion() != r.GroupVersion() {
		return nil, nil, r.wrongKind(got)
	}
	if r.model.defaults != nil {
		r.model.defaults(typed)
	}
	obj, err = r.fromTyped(typed)
	return obj, unknown, err
}

func (r *resource) wrongKind(got schema.GroupVersionKind) error {
	return fmt.Errorf("the object has apiVersion %q and kind %q, expected %q and %q", got.GroupVersion(), got.Kind, r.GroupVersion(), r.kind)
}

func (r *resource) invalid(obj *object, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return apierrors.NewInvalid(r.gvk().GroupKind(), obj.GetName(), errs)
}

// fromTyped passes a built-in object through protobuf, as storage does, which turns empty lists into absent ones.
func (r *resource) fromTyped(typed runtime.Object) (*object, error) {
	if m, ok := typed.(message); ok {
		data, err := m.Marshal()
		if err != nil {
			return nil, err
		}
		m.Reset()
		if err := m.Unmarshal(data); err != nil {
			return nil, err
		}
	}
	if set, ok := typed.(*appsv1.StatefulSet); ok { // the one place where a nested object is shown with its kind
		for i := range set.Spec.VolumeClaimTemplates {
			set.Spec.VolumeClaimTemplates[i].TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
		}
	}
	typed.GetObjectKind().SetGroupVersionKind(r.gvk())
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return &object{Object: content}, err
}

func (r *resource) toTyped(obj *object) (runtime.Object, error) {
	typed, err := newTyped(r.gvk())
	if err != nil {
		return nil, err
	}
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed)
}

// typedAs returns a built-in object, which has passed decode, as its Go type.
func typedAs[T any](obj *object) *T {
	out := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, out) // obj was made from a T
	return out
}

// empty returns what a create is compared with to learn which fields it set.
func (r *resource) empty() (*object, error) {
	if r.custom != nil {
		obj := &object{}
		obj.SetGroupVersionKind(r.gvk())
		return obj, nil
	}
	if known := r.zero.Load(); known != nil {
		return known.DeepCopy(), nil
	}
	typed, err := newTyped(r.gvk())
	if err != nil {
		return nil, err
	}
	obj, err := r.fromTyped(typed)
	if err == nil {
		r.zero.Store(obj.DeepCopy())
	}
	return obj, err
}
