package apiserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"
)

// maxPatchOperations is kube-apiserver's limit on a JSON patch.
const maxPatchOperations = 10000

func (s *Server) patch(c *call) (reply, error) {
	if err := c.checkPatchType(); err != nil {
		return reply{}, err
	}
	if c.PatchType == types.ApplyPatchType {
		return s.replyToEdit(c, c.Subresource == "" || c.res.is(createOnUpdate), func(live *object) (*object, error) {
			return c.apply(c.res, live)
		})
	}
	return s.replyToEdit(c, false, func(live *object) (*object, error) {
		return c.patched(c.res, live)
	})
}

func (c *call) checkPatchType() error {
	switch c.PatchType {
	case types.JSONPatchType, types.MergePatchType, types.ApplyPatchType:
		return nil
	case types.StrategicMergePatchType:
		if c.res.custom == nil {
			return nil
		}
	}
	return unsupportedMedia(string(types.JSONPatchType), string(types.MergePatchType), string(types.ApplyPatchType))
}

// patched returns live, which res describes, after a JSON, merge or strategic merge patch.
func (c *call) patched(res *resource, live *object) (*object, error) {
	base := live
	if c.PatchType == types.MergePatchType && !bytes.Contains(c.body, []byte("managedFields")) && !bytes.Contains(c.body, []byte(`\u`)) {
		base = bare(live) // the field manager falls back on those of live
	}
	data, err := json.Marshal(base.Object)
	if err != nil {
		return nil, err
	}
	switch c.PatchType {
	case types.JSONPatchType:
		data, err = applyJSONPatch(data, c.body)
	case types.MergePatchType:
		if _, err = parseObject(c.body); err == nil {
			data, err = jsonpatch.MergePatch(data, c.body)
		}
		err = badRequest(err)
	default:
		data, err = applyStrategicPatch(res, data, c.body)
	}
	if err != nil {
		return nil, err
	}
	obj, unknown, err := res.decode(data)
	if err == nil {
		err = c.reportUnknown(unknown)
	}
	if err != nil {
		return nil, apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{field.Invalid(field.NewPath("patch"), string(c.body), err.Error())})
	}
	if err := c.place(obj); err != nil {
		return nil, err
	}
	return res.track(live, obj, c.Subresource, c.manager())
}

func applyJSONPatch(doc, patch []byte) ([]byte, error) {
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, badRequest(err)
	}
	if len(operations) > maxPatchOperations {
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("a JSON patch may have %d operations, got %d", maxPatchOperations, len(operations)))
	}
	if doc, err = operations.Apply(doc); err != nil {
		return nil, failure(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, "the JSON patch does not apply: "+err.Error())
	}
	return doc, nil
}

func applyStrategicPatch(res *resource, doc, patch []byte) ([]byte, error) {
	if _, err := parseObject(patch); err != nil {
		return nil, err
	}
	typed, err := newTyped(res.gvk())
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatch(doc, patch, typed)
}

func (c *call) appliedObject() (*object, error) {
	data := c.body
	if !json.Valid(data) {
		var err error
		if data, err = yaml.YAMLToJSON(data); err != nil {
			return nil, apierrors.NewBadRequest("error decoding YAML: " + err.Error())
		}
	}
	return parseObject(data)
}

// apply returns live, which res describes and which may be nil, after a server-side apply.
func (c *call) apply(res *resource, live *object) (*object, error) {
	applied, err := c.appliedObject()
	if err != nil {
		return nil, err
	}
	manager, err := res.fieldManager(c.Subresource)
	if err != nil {
		return nil, err
	}
	base := live.DeepCopy()
	if live == nil {
		if base, err = res.empty(); err != nil {
			return nil, err
		}
	}
	merged, err := manager.Apply(base, applied, c.manager(), c.force())
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(bare(merged.(*object)).Object)
	if err != nil {
		return nil, err
	}
	obj, _, err := res.decode(data)
	if err != nil {
		return nil, err
	}
	restoreManagers(obj, merged.(*object))
	if live == nil && obj.GetUID() != "" {
		return nil, c.conflict(fmt.Errorf("uid mismatch: the provided object specified uid %s, and no existing object was found", obj.GetUID()))
	}
	return obj, c.place(obj)
}
