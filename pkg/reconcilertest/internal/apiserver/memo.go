package apiserver

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/tidwall/gjson"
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
	obj      *object
	warnings []string
	// liveVersion is set if obj has the resourceVersion of the live object.
	liveVersion bool
}

// identifyWrite sets c.write for a write to old, which is nil for a new object.
func (c *call) identifyWrite(old *entry) {
	c.write = writeID{}
	body, live, version := c.body, []byte(nil), ""
	if c.Verb != "patch" {
		body, _ = c.bodyJSON() // decoding reports the error
	}
	if old != nil {
		live, _ = old.json() // decoded JSON always encodes
		version = old.obj.GetResourceVersion()
	}
	if len(body) == 0 || len(body)+len(live) > maxMemoBytes || c.Subresource == "scale" || old != nil && old.res != c.res {
		return
	}
	hash, field := sha256.New(), []byte(`"resourceVersion":"`+version+`"`)
	fmt.Fprintf(hash, "%q %d\n", []string{c.Verb, c.Path, c.http.URL.RawQuery, string(c.PatchType), c.manager()}, time.Now().Unix())
	before, after, _ := bytes.Cut(live, field)
	parts := [][]byte{before, after}
	// Only the resourceVersion in the body's own metadata, which is a precondition, can be left out with the live one.
	if before, after, found := bytes.Cut(body, field); found && !bytes.Contains(after, field) && versionIn(body) == version {
		parts = append(parts, before, after)
	} else if parts = append(parts, body); bytes.Contains(body, []byte("resourceVersion")) {
		hash.Write([]byte(version))
	}
	for _, part := range parts {
		fmt.Fprintln(hash, len(part))
		hash.Write(part)
	}
	c.write = writeID{c.res, [sha256.Size]byte(hash.Sum(nil))}
}

func versionIn(body []byte) string { return gjson.GetBytes(body, "metadata.resourceVersion").String() }

// remembered returns what compute would, for one stage of the write. Only the result's top level and metadata may be
// changed.
func (c *call) remembered(stage string, live *object, compute func() (*object, error)) (*object, error) {
	if c.write.res == nil {
		return compute()
	}
	key := memoKey{c.write, stage}
	if known, ok := memos.Get(key); ok {
		m := known.(memo)
		obj := withOwnMetadata(m.obj)
		if c.warnings = append(c.warnings, m.warnings...); m.liveVersion {
			obj.SetResourceVersion(live.GetResourceVersion())
		}
		return obj, nil
	}
	warned := len(c.warnings)
	obj, err := compute()
	// The addresses and ports that a Service is given depend on the other Services.
	if err == nil && (c.res.GroupResource() != services || stage == sentStage || live != nil && reflect.DeepEqual(obj.Object["spec"], live.Object["spec"])) {
		memos.Add(key, memo{withOwnMetadata(obj), slices.Clone(c.warnings[warned:]), live != nil && obj.GetResourceVersion() == live.GetResourceVersion()})
	}
	return obj, err
}

// admitted is told of the object before and after the mutating hooks. What follows is remembered only if they left it
// alone.
func (c *call) admitted(before, after *object) {
	if before != after {
		c.write = writeID{}
	}
}
