package children

import (
	"hash/maphash"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// proof says that one desired object was found settled in one live one. It never leaves the process.
type proof struct {
	desired fingerprint
	uid     types.UID
	version string
	// applied stands for the live digest and our managedFields, which a change of status leaves as they are.
	applied uint64
}

// fingerprint stands for all that a manifest is made from. With no set, it matches nothing.
type fingerprint struct {
	sum          uint64
	set, account string
	owner        types.UID
	refer        bool
}

var (
	seed    = maphash.MakeSeed()
	buffers = sync.Pool{New: func() any { return new([]byte) }}
)

type protobuf interface {
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
}

// fingerprintOf is cheaper than a manifest.
func (j *job) fingerprintOf(w *wanted, refer bool) fingerprint {
	var err error
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	// A custom type has these methods too, but from its ObjectMeta.
	if message, ok := w.desired.(protobuf); ok && kube.BuiltIn(w.desired) {
		size := message.Size()
		*buffer = slices.Grow((*buffer)[:0], size)[:size]
		_, err = message.MarshalToSizedBuffer(*buffer)
	} else {
		*buffer, err = appendSetFields((*buffer)[:0], w.desired, w.version)
	}
	if err != nil {
		return fingerprint{refer: refer}
	}
	return fingerprint{maphash.Bytes(seed, *buffer), j.def.name, j.account, j.owner.uid, refer}
}

// entryOf returns our entry of an object's managedFields, alone, or nil.
func (f *family) entryOf(obj metav1.Object) []metav1.ManagedFieldsEntry {
	for _, e := range obj.GetManagedFields() {
		if e.Manager == f.scope.Name && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == "" && e.FieldsV1 != nil {
			return []metav1.ManagedFieldsEntry{e}
		}
	}
	return nil
}

func (f *family) fieldsOf(obj metav1.Object) []byte {
	if entry := f.entryOf(obj); entry != nil {
		return entry[0].FieldsV1.GetRawBytes()
	}
	return nil
}

func (f *family) appliedTo(obj metav1.Object) uint64 {
	return maphash.Bytes(seed, f.fieldsOf(obj)) ^ maphash.String(seed, obj.GetAnnotations()[digestAnnotation])
}

// proven reports whether the entry is as it was when it was last found settled.
func (j *job) proven(w *wanted, desired fingerprint) bool {
	p := w.scan.view.note(w.id).settled
	if desired.set == "" || p.desired != desired || p.uid != w.live.GetUID() {
		return false
	}
	if p.version == w.live.GetResourceVersion() {
		return true
	}
	// A Secret's digest leaves its values out, so another replica may have changed them under it.
	return w.kind != secretKind && p.applied == j.appliedTo(w.live)
}

func (j *job) prove(w *wanted, desired fingerprint) {
	p := proof{desired, w.live.GetUID(), w.live.GetResourceVersion(), j.appliedTo(w.live)}
	w.scan.view.amend(w.id, func(n *note) { n.settled = p })
}

// settled reports whether applying the manifest would change nothing. The digest says that it was the last one applied,
// and whoever has changed or removed one of its fields since then has taken that field out of our managedFields.
// Values are not compared, so the server's defaults and normal forms make no difference.
func (j *job) settled(w *wanted, m *manifest) bool {
	var owned, desired object
	digest := m.metadata.Annotations[digestAnnotation]
	if w.live.GetAnnotations()[digestAnnotation] != digest || kjson.Unmarshal(j.fieldsOf(w.live), &owned) != nil {
		return false
	}
	live, err := contentOf(w.live)
	if err != nil || kjson.Unmarshal(m.body(""), &desired) != nil || w.kind == secretKind && !sameData(desired, live) {
		return false
	}
	for _, field := range []string{"labels", "annotations", "finalizers", "ownerReferences"} {
		if !coversField(child(owned, "f:metadata"), field, child(desired, "metadata")[field], child(live, "metadata")[field]) {
			return false
		}
	}
	for field, value := range desired {
		if field != "apiVersion" && field != "kind" && field != "metadata" && !coversField(owned, field, value, live[field]) {
			return false
		}
	}
	return true
}

func sameData(desired, live object) bool {
	for key, value := range child(desired, "data") {
		if stored, _ := child(live, "data")[key].(string); stored != value {
			return false
		}
	}
	return true
}
