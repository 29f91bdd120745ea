package kube

import (
	"bytes"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// AcceptProtobuf is the Accept header for a [BuiltIn] type, whose protobuf costs both sides a fraction of its JSON.
const AcceptProtobuf = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON

// AcceptMetadata is the Accept header for a write of any kind whose reply is only to be recorded.
const AcceptMetadata = runtime.ContentTypeProtobuf + ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1," + runtime.ContentTypeJSON

// Decode reads a reply into obj, from JSON or, for a [BuiltIn] type, from protobuf.
func Decode(body []byte, obj Object) error {
	raw, kind, ok := unwrapProtobuf(body)
	if !ok {
		return kjson.Unmarshal(body, obj)
	}
	message, ok := obj.(interface{ Unmarshal([]byte) error })
	if want, _ := KindOf(obj); !ok || !BuiltIn(obj) || kind != want.Kind {
		return fmt.Errorf("a %s in protobuf does not fit %T", kind, obj)
	}
	return message.Unmarshal(raw)
}

func unwrapProtobuf(body []byte) (raw []byte, kind string, ok bool) {
	body, ok = bytes.CutPrefix(body, []byte("k8s\x00"))
	var envelope runtime.Unknown
	if !ok || envelope.Unmarshal(body) != nil {
		return nil, "", false
	}
	return envelope.Raw, envelope.Kind, true
}
