package apiserver

import (
	"encoding/json"
	"errors"

	"k8s.io/apimachinery/pkg/types"
)

// maxStoredBytes is etcd's default limit on a request, and so on an object.
const maxStoredBytes = 3 << 19

var errTooLarge = errors.New("etcdserver: request is too large")

// fitStorage refuses an object that etcd would. Like kube-apiserver, it first tries without the managedFields, unless
// the write is an apply. sent is the size of what the object was made from, which spares small ones the encoding.
func (c *call) fitStorage(obj *object, sent int) (*object, error) {
	if sent < maxStoredBytes/8 || c.DryRun || c.res.storedSize(obj) <= maxStoredBytes {
		return obj, nil
	}
	if obj = bare(obj); c.PatchType == types.ApplyPatchType || c.res.storedSize(obj) > maxStoredBytes {
		return nil, errTooLarge
	}
	return obj, nil
}

// storedSize is that of a built-in object as protobuf, and of any other as JSON.
func (r *resource) storedSize(obj *object) int {
	if r.custom == nil {
		if typed, err := r.toTyped(obj); err == nil {
			if m, ok := typed.(interface{ Size() int }); ok {
				return m.Size()
			}
		}
	}
	data, _ := json.Marshal(obj.Object) // Decoded JSON always encodes.
	return len(data)
}
