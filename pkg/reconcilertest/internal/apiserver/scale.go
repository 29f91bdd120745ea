package apiserver

import (
	"cmp"
	"net/http"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// scalePaths says where a kind keeps what its scale subresource shows, each as ".a.b".
type scalePaths struct{ spec, status, selector string }

var scaleResource = &resource{GroupVersionResource: autoscalingv1.SchemeGroupVersion.WithResource("scales"), kind: "Scale"}

func steps(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

func (s *Server) scale(c *call) (reply, error) {
	e := s.lookup(c.key())
	var err error
	switch {
	case e == nil:
		err = s.notFound(c)
	case c.Verb != "get":
		e, _, err = s.write(c, false, c.rescale)
	}
	if err != nil {
		return reply{}, err
	}
	live, err := e.in(c.res)
	if err != nil {
		return reply{}, err
	}
	scale, err := c.res.scaleOf(live)
	if err != nil {
		return reply{}, err
	}
	return jsonReply(http.StatusOK, scale.Object)
}

// editScale returns the Scale that a write asks for, with the managers of its replicas.
func (c *call) editScale(live *object, managers *managedfields.ScaleHandler) (*object, error) {
	scale, err := c.res.scaleOf(live)
	if err != nil {
		return nil, err
	}
	owners, err := managers.ToSubresource()
	if err != nil {
		return nil, err
	}
	scale.SetManagedFields(owners)
	if c.Verb == "update" {
		sent, err := c.decodeBody(scaleResource)
		if err != nil {
			return nil, err
		}
		return scaleResource.track(scale, sent, c.Subresource, c.manager())
	}
	if err := c.checkPatchType(); err != nil {
		return nil, err
	}
	if c.PatchType == types.ApplyPatchType {
		return c.apply(scaleResource, scale)
	}
	return c.patched(scaleResource, scale)
}

// rescale is the edit of an update or patch of the scale subresource.
func (c *call) rescale(live *object) (*object, error) {
	paths := managedfields.ResourcePathMappings{live.GetAPIVersion(): fieldPath(steps(c.res.scale.spec))}
	for _, m := range live.GetManagedFields() {
		paths[m.APIVersion] = paths[live.GetAPIVersion()]
	}
	managers := managedfields.NewScaleHandler(live.GetManagedFields(), c.res.GroupVersion(), paths)
	scale, err := c.editScale(live, managers)
	if err != nil {
		return nil, err
	}
	if uid := scale.GetUID(); uid != "" {
		if err := checkPreconditions(live, &metav1.Preconditions{UID: &uid}); err != nil {
			return nil, c.conflict(err)
		}
	}
	replicas, _, _ := unstructured.NestedInt64(scale.Object, "spec", "replicas")
	if replicas < 0 {
		return nil, scaleResource.invalid(scale, field.ErrorList{field.Invalid(field.NewPath("spec", "replicas"), replicas, "must be greater than or equal to 0")})
	}
	obj := live.DeepCopy()
	obj.SetResourceVersion(cmp.Or(scale.GetResourceVersion(), live.GetResourceVersion()))
	if err := unstructured.SetNestedField(obj.Object, replicas, steps(c.res.scale.spec)...); err != nil {
		return nil, err
	}
	owners, err := managers.ToParent(scale.GetManagedFields())
	obj.SetManagedFields(owners)
	return obj, err
}

func (r *resource) scaleOf(obj *object) (*object, error) {
	want, _, _ := unstructured.NestedInt64(obj.Object, steps(r.scale.spec)...)
	have, _, _ := unstructured.NestedInt64(obj.Object, steps(r.scale.status)...)
	scale := &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{
			Name: obj.GetName(), Namespace: obj.GetNamespace(), UID: obj.GetUID(),
			ResourceVersion: obj.GetResourceVersion(), CreationTimestamp: obj.GetCreationTimestamp(),
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: int32(want)},
		Status: autoscalingv1.ScaleStatus{Replicas: int32(have)},
	}
	switch path := steps(r.scale.selector); {
	case r.custom != nil:
		scale.Status.Selector, _, _ = unstructured.NestedString(obj.Object, path...)
	case r.Group == "":
		set, _, _ := unstructured.NestedStringMap(obj.Object, path...)
		scale.Status.Selector = labels.Set(set).String()
	default:
		selector, _, _ := unstructured.NestedMap(obj.Object, path...)
		scale.Status.Selector = metav1.FormatLabelSelector(typedAs[metav1.LabelSelector](&object{Object: selector}))
	}
	return scaleResource.fromTyped(scale)
}
