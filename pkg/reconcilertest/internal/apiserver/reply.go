package apiserver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
)

// reply is an answer: either a whole body or a stream.
type reply struct {
	// format is empty for JSON.
	format string
	code   int
	body   []byte
	stream io.ReadCloser
}

func jsonReply[T any](code int, v T) (reply, error) {
	body, err := json.Marshal(v)
	return reply{code: code, body: body}, err
}

func statusOf(err error) metav1.Status {
	status := metav1.Status{Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Message: err.Error()}
	if known := apierrors.APIStatus(nil); errors.As(err, &known) {
		status = known.Status()
	}
	status.TypeMeta = statusKind
	return status
}

var statusKind = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}

func errorReply(err error) reply {
	status := statusOf(err)
	r, _ := jsonReply(int(status.Code), status) // a Status always encodes
	return r
}

func (r reply) response(c *call) *http.Response {
	resp := &http.Response{
		Status:        fmt.Sprintf("%d %s", r.code, http.StatusText(r.code)),
		StatusCode:    r.code,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        http.Header{"Content-Type": {cmp.Or(r.format, runtime.ContentTypeJSON)}},
		Body:          r.stream,
		ContentLength: -1,
		Request:       c.http,
	}
	if r.stream == nil {
		resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(r.body)), int64(len(r.body))
	}
	seen := map[string]bool{}
	for _, text := range c.warnings {
		if header, err := utilnet.NewWarningHeader(299, "-", text); err == nil && !seen[text] {
			resp.Header.Add("Warning", header)
			seen[text] = true
		}
	}
	return resp
}

func (c *call) metadataOnly() bool {
	return strings.Contains(c.http.Header.Get("Accept"), "as=PartialObjectMetadata")
}

// encode writes obj in the form that the client asked for.
func (c *call) encode(obj *object) ([]byte, error) {
	if c.metadataOnly() {
		return json.Marshal(map[string]any{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": obj.Object["metadata"]})
	}
	return json.Marshal(obj.Object)
}

// encodeEntry is encode for a stored object, whose usual form is encoded only once.
func (c *call) encodeEntry(e *entry) ([]byte, error) {
	if e.res == c.res && !c.metadataOnly() {
		return e.json()
	}
	obj, err := e.in(c.res)
	if err != nil {
		return nil, err
	}
	return c.encode(obj)
}

// prefersProtobuf reports whether single objects go to the client as protobuf, which it decodes far faster.
func (c *call) prefersProtobuf() bool {
	return c.res.custom == nil && !c.res.is(alwaysEmpty) && !c.metadataOnly() &&
		strings.HasPrefix(c.http.Header.Get("Accept"), runtime.ContentTypeProtobuf)
}

var protobufSerializer = protobuf.NewSerializer(clientscheme.Scheme, clientscheme.Scheme)

// encodeProtobuf encodes a stored object of a built-in kind.
func (c *call) encodeProtobuf(e *entry) ([]byte, error) {
	if e.res != c.res {
		obj, err := e.in(c.res)
		if err != nil {
			return nil, err
		}
		e = newEntry(c.res, obj)
	}
	typed, err := e.typed()
	if err != nil {
		return nil, err
	}
	return runtime.Encode(protobufSerializer, typed)
}

func (c *call) replyWith(code int, e *entry) (reply, error) {
	if c.prefersProtobuf() {
		body, err := c.encodeProtobuf(e)
		return reply{format: runtime.ContentTypeProtobuf, code: code, body: body}, err
	}
	body, err := c.encodeEntry(e)
	return reply{code: code, body: body}, err
}
