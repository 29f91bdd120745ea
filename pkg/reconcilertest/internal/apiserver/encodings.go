package apiserver

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"reflect"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// versionMark stands for the resourceVersion in an encoding. It is random, so that no object holds it.
var versionMark = rand.Text()

// encodings are the costly forms of an object, each made on first use. They leave out the resourceVersion, so every
// server that stores the result of a remembered write shares them.
type encodings struct {
	// marked is JSON with versionMark.
	marked func() []byte
	digest func() [sha256.Size]byte
	// typed is for built-in kinds only. Its result must not be changed.
	typed func() (runtime.Object, error)
}

// newEncodings is for an object that will not change.
func newEncodings(res *resource, obj *object) *encodings {
	marked := sync.OnceValue(func() []byte {
		obj := withOwnMetadata(obj)
		obj.SetResourceVersion(versionMark)
		data, _ := json.Marshal(obj.Object) // Decoded JSON always encodes.
		return data
	})
	return &encodings{
		marked: marked,
		digest: sync.OnceValue(func() [sha256.Size]byte { return sha256.Sum256(marked()) }),
		typed: sync.OnceValues(func() (runtime.Object, error) {
			typed, err := res.toTyped(obj)
			if m, ok := typed.(message); ok && err == nil {
				_, err = m.Marshal() // Only the first encoding writes to a Quantity, which keeps its text.
			}
			return typed, err
		}),
	}
}

func (e *entry) json() ([]byte, error) {
	version := e.obj.GetResourceVersion()
	if version == "" {
		return json.Marshal(e.obj.Object)
	}
	before, after, _ := bytes.Cut(e.encodings.marked(), []byte(versionMark))
	quoted, err := json.Marshal(version)
	return slices.Concat(before, bytes.Trim(quoted, `"`), after), err
}

// typed returns a built-in object as its Go type. Only its top level and that of its metadata may be changed.
func (e *entry) typed() (runtime.Object, error) {
	shared, err := e.encodings.typed()
	if err != nil {
		return nil, err
	}
	own := reflect.New(reflect.TypeOf(shared).Elem())
	own.Elem().Set(reflect.ValueOf(shared).Elem())
	own.Interface().(metav1.Object).SetResourceVersion(e.obj.GetResourceVersion())
	return own.Interface().(runtime.Object), nil
}
