package caches

import (
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// codecsFor decodes a custom kind that no scheme knows, and whose list type is not at hand.
func codecsFor(spec *Spec) runtime.NegotiatedSerializer {
	gv := spec.Kind.GroupVersion()
	s := runtime.NewScheme()
	s.AddKnownTypeWithName(spec.Kind, spec.Example)
	s.AddKnownTypeWithName(gv.WithKind(spec.Kind.Kind+"List"), &rawList{})
	metav1.AddToGroupVersion(s, gv)
	return serializer.NewCodecFactory(s).WithoutConversion()
}

// rawList is a list of any kind, with its items not yet decoded.
type rawList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []json.RawMessage `json:"items"`
}

func (l *rawList) DeepCopyObject() runtime.Object {
	return &rawList{l.TypeMeta, *l.DeepCopy(), slices.Clone(l.Items)}
}

func (l *rawList) decode(example kube.Object) (runtime.Object, error) {
	list := &metav1.List{ListMeta: l.ListMeta, Items: make([]runtime.RawExtension, len(l.Items))}
	for i, raw := range l.Items {
		obj := example.DeepCopyObject()
		if err := kjson.Unmarshal(raw, obj); err != nil {
			var item metav1.PartialObjectMetadata
			_ = json.Unmarshal(raw, &item)
			return nil, fmt.Errorf("%s does not fit %T: %w", cache.MetaObjectToName(&item), example, err)
		}
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{}) // As from a watch.
		list.Items[i].Object = obj
	}
	return list, nil
}
