package apiserver

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/lru"
)

// Decoding, merging, tracking managers and validating are most of what a write costs. They depend only on the request,
// the live object and the time, and every schedule of a row makes nearly the same writes. So the process remembers the
// results of those that succeed. A fault shifts all later resourceVersions, so the live object's own is left out.

const (
	maxMemos = 1024
	// maxMemoBytes bounds the request and the live object of a write that is remembered.
	maxMemoBytes = 64 << 10
)

// sentStage is the object that a write asks for, before admission.
const sentStage = "sent"

// resourceVersionField is its number in ObjectMeta's protobuf.
const resourceVersionField = 6

var memos = lru.New(maxMemos)

// writeID identifies all that a write's result depends on. It is zero for one that is not to be remembered.
type writeID struct {
	res    *resource
	digest [sha256.Size]byte
}

type memoKey struct {
	writeID
	stage string
}

type memo struct {
	obj       *object
	encodings *encodings
	warnings  []string
	// liveVersion is set if obj has the resourceVersion of the live object.
	liveVersion bool
}

// identifyWrite sets c.write for a write to old, which is nil for a new object.
func (c *call) identifyWrite(old *entry) {
	c.write = writeID{}
	live, size, version := [sha256.Size]byte{}, 0, ""
	if old != nil {
		live, size, version = old.encodings.digest(), len(old.encodings.marked()), old.obj.GetResourceVersion()
	}
	if len(c.body) == 0 || len(c.body)+size > maxMemoBytes || c.Subresource == "scale" || old != nil && old.res != c.res {
		return
	}
	hash, format := sha256.New(), mediaType(c.http)
	fmt.Fprintf(hash, "%q %d %x\n", []string{c.Verb, c.Path, c.http.URL.RawQuery, format, c.manager()}, time.Now().Unix(), live)
	sent, field := Identity(c.body).ResourceVersion, []byte(`"resourceVersion":"`+version+`"`)
	if format == runtime.ContentTypeProtobuf {
		field = protowire.AppendString(protowire.AppendTag(nil, resourceVersionField, protowire.BytesType), version)
	}
	// Only the resourceVersion in the body's own metadata, which is a precondition, can be left out with the live one.
	parts := [][]byte{c.body}
	if before, after, found := bytes.Cut(c.body, field); found && sent == version && !bytes.Contains(after, field) {
		parts = [][]byte{before, after}
	} else if sent != "" || bytes.Contains(c.body, []byte("resourceVersion")) {
		parts = append(parts, []byte(version), nil)
	}
	for _, part := range parts {
		fmt.Fprintln(hash, len(part))
		hash.Write(part)
	}
	c.write = writeID{c.res, [sha256.Size]byte(hash.Sum(nil))}
}

// remembered returns what compute would, for one stage of the write. Only the result's top level and metadata may be
// changed.
func (c *call) remembered(stage string, live *object, compute func() (*object, error)) (*object, error) {
	c.encodings = nil
	if c.write.res == nil {
		return compute()
	}
	key := memoKey{c.write, stage}
	if known, ok := memos.Get(key); ok {
		m := known.(memo)
		obj := withOwnMetadata(m.obj)
		c.encodings = m.encodings
		if c.warnings = append(c.warnings, m.warnings...); m.liveVersion {
			obj.SetResourceVersion(live.GetResourceVersion())
		}
		return obj, nil
	}
	warned := len(c.warnings)
	obj, err := compute()
	// The addresses and ports that a Service is given depend on the other Services.
	if err == nil && (c.res.GroupResource() != services || stage == sentStage || live != nil && reflect.DeepEqual(obj.Object["spec"], live.Object["spec"])) {
		kept := withOwnMetadata(obj)
		c.encodings = newEncodings(c.res, kept)
		memos.Add(key, memo{kept, c.encodings, slices.Clone(c.warnings[warned:]), live != nil && obj.GetResourceVersion() == live.GetResourceVersion()})
	}
	return obj, err
}

// entryFor returns what a write stores for the result of its last stage. sent is as for fitStorage.
func (c *call) entryFor(obj *object, sent int) (*entry, error) {
	fitting, err := c.fitStorage(obj, sent)
	if err != nil {
		return nil, err
	}
	e, err := entryOf(c.res, fitting)
	if err == nil && e.obj == obj && c.encodings != nil {
		e.encodings = c.encodings
	}
	return e, err
}

// admitted is told of the object before and after the mutating hooks. What follows is remembered only if they left it
// alone.
func (c *call) admitted(before, after *object) {
	if before != after {
		c.write = writeID{}
	}
}
