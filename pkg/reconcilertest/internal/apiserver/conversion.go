package apiserver

import (
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Converter is an in-process conversion webhook, from JSON to JSON. It may run with the server's lock held, so it must
// not call the server.
type Converter func(object []byte, version string) ([]byte, error)

// SetConverter converts a custom kind whatever strategy its CRD names, as a process that registers its webhook would
// bring about. Call it before the CRD is stored.
func (s *Server) SetConverter(kind schema.GroupKind, converter Converter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.converters == nil {
		s.converters = map[schema.GroupKind]Converter{}
	}
	s.converters[kind] = converter
}

func errNoConverter(r *resource) error {
	return notModelled("the conversion webhook that %s needs to serve %s, unless its definition runs in the table", r.GroupResource(), r.Version)
}

// withConverter returns this server's own copies of a CRD's versions, if it has a converter for them. The caller holds
// the lock.
func (s *Server) withConverter(served []*resource) []*resource {
	if len(served) == 0 || s.converters[served[0].gvk().GroupKind()] == nil {
		return served
	}
	bind := func(r *resource) *resource {
		return &resource{
			GroupVersionResource: r.GroupVersionResource, kind: r.kind, listKind: r.listKind, singular: r.singular,
			shortNames: r.shortNames, categories: r.categories, traits: r.traits &^ webhookConverted, validName: r.validName,
			selectable: r.selectable, scale: r.scale, custom: r.custom, converter: s.converters[r.gvk().GroupKind()],
		}
	}
	storage := bind(served[0].storage)
	storage.storage = storage
	bound := slices.Clone(served)
	for i, r := range served {
		if bound[i] = storage; r != r.storage {
			bound[i] = bind(r)
			bound[i].storage = storage
		}
	}
	return bound
}

// convertTo returns obj in another version of r's kind, leaving obj as it is.
func (r *resource) convertTo(obj *object, to schema.GroupVersion) (*object, error) {
	from := obj.GroupVersionKind()
	if r.converter == nil || from.GroupVersion() == to {
		return convert(obj, to), nil
	}
	out := &object{}
	data, err := json.Marshal(bare(obj).Object)
	if err == nil {
		data, err = r.converter(data, to.Version)
	}
	if err == nil {
		err = out.UnmarshalJSON(data)
	}
	if err == nil && (out.GetName() != obj.GetName() || out.GetNamespace() != obj.GetNamespace() || out.GetUID() != obj.GetUID()) {
		err = fmt.Errorf("the converted object must have the name, namespace and UID of %q", obj.GetName())
	}
	if err != nil {
		return nil, apierrors.NewInternalError(fmt.Errorf("conversion webhook for %s failed: %w", from, err))
	}
	// Of the metadata, a webhook can change only these.
	metadata := section(withOwnMetadata(obj), "metadata")
	copyFields(metadata, section(out, "metadata"), "labels", "annotations")
	out.Object["metadata"] = metadata
	return out, nil
}

// receive returns an object of another version of the kind, or of an earlier schema, in r's terms.
func (r *resource) receive(obj *object, from *resource) (*object, error) {
	if from == r {
		return obj, nil
	}
	obj, err := r.convertTo(obj, r.GroupVersion())
	if err == nil && r.custom != nil {
		obj = obj.DeepCopy()
		_, err = r.custom.coerce(obj)
	}
	return obj, err
}

// in returns the object as res serves it. The result must not be changed.
func (e *entry) in(res *resource) (*object, error) { return res.receive(e.obj, e.res) }

// entryOf converts an object of res's version for storage, and takes ownership of it.
func entryOf(res *resource, obj *object) (*entry, error) {
	stored, err := res.storage.receive(obj, res)
	if err != nil {
		return nil, err
	}
	return newEntry(res.storage, stored), nil
}

// Normalize returns a custom object as its version's schema prunes and defaults it, and whether that is valid.
func (s *Server) Normalize(obj *unstructured.Unstructured) (normal *unstructured.Unstructured, invalid error) {
	s.mu.Lock()
	r := s.resourceOf(obj.GroupVersionKind())
	s.mu.Unlock()
	normal = obj.DeepCopy()
	if r == nil || r.custom == nil {
		return normal, nil
	}
	if _, err := r.custom.coerce(normal); err != nil {
		return normal, err
	}
	return normal, r.custom.validate(normal, nil).ToAggregate()
}
