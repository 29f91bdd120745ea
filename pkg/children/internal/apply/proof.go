package apply

import (
	"encoding/json"
	"hash/maphash"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/fields"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// Proof says that a desired object needed no write to a live one, and spares comparing them again. It never leaves the process.
type Proof struct {
	desired Fingerprint
	uid     types.UID
	version string
	// applied stands for what a comparison reads of the live object's metadata, which a change of status leaves as it is.
	applied uint64
}

// Fingerprint stands for all that a manifest is made from, and is much cheaper. Zero matches nothing.
type Fingerprint uint64

var (
	seed    = maphash.MakeSeed()
	buffers = sync.Pool{New: func() any { return new([]byte) }}
)

type protobuf interface {
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
}

// FingerprintOf returns that of a desired object. live is nil if it does not exist.
func FingerprintOf(scope *ownership.Scope, d *Desired, live kube.Object) Fingerprint {
	sum, ok := hashObject(d.Object)
	if !ok {
		return 0
	}
	var prune string
	if live != nil {
		prune = live.GetAnnotations()[ownership.PruneAnnotation]
	}
	return Fingerprint(maphash.Comparable(seed, [...]uint64{
		sum,
		maphash.Comparable(seed, d.Options),
		maphash.Comparable(seed, [...]string{scope.Set, scope.Account, string(scope.Owner.UID), prune}),
		maphash.Comparable(seed, [...]bool{d.Recorded, scope.Owner.Terminating}),
		uint64(d.Scaler),
	}))
}

func hashObject(obj kube.Object) (sum uint64, ok bool) {
	// A custom type has these methods too, but from its ObjectMeta.
	if message, ok := obj.(protobuf); ok && kube.BuiltIn(obj) {
		buffer, size := buffers.Get().(*[]byte), message.Size()
		defer buffers.Put(buffer)
		*buffer = slices.Grow((*buffer)[:0], size)[:size]
		_, err := message.MarshalToSizedBuffer(*buffer)
		return maphash.Bytes(seed, *buffer), err == nil
	}
	if u, ok := obj.(*unstructured.Unstructured); ok {
		if sum, ok := fields.Hash(u.Object); ok {
			return sum, true
		}
	}
	text, err := json.Marshal(obj)
	return maphash.Bytes(seed, text), err == nil
}

// NewProof records that live is as desired.
func NewProof(scope *ownership.Scope, desired Fingerprint, live kube.Object) Proof {
	return Proof{desired, live.GetUID(), live.GetResourceVersion(), appliedTo(scope, live)}
}

// Holds reports whether live is still as desired.
func (p Proof) Holds(scope *ownership.Scope, d *Desired, desired Fingerprint, live kube.Object) bool {
	if desired == 0 || p.desired != desired || p.uid != live.GetUID() {
		return false
	}
	// Another replica may have changed a Secret's values under the same digest, and whether a scaler is in charge
	// depends on the live count.
	return p.version == live.GetResourceVersion() || d.Kind != ownership.Secret && d.Scaler == NoScaler && p.applied == appliedTo(scope, live)
}

func appliedTo(scope *ownership.Scope, live kube.Object) uint64 {
	annotations := live.GetAnnotations()
	sum := maphash.Comparable(seed, [...]string{annotations[ownership.DigestAnnotation], annotations[ownership.IgnoreFieldsAnnotation]})
	for _, e := range live.GetManagedFields() {
		if ownership.IsManager(scope.Controller, e) {
			sum += maphash.Bytes(seed, e.FieldsV1.GetRawBytes())
		}
	}
	return sum
}
