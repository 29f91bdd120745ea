package apiserver

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// Request is what an HTTP request asks of a Kubernetes API server.
type Request struct {
	// Verb is get, list, watch, create, update, patch, delete or deletecollection. For a request that names no
	// resource it is the HTTP method in lower case.
	Verb string
	// Resource is empty for discovery and other paths that name no resource.
	Resource    schema.GroupVersionResource
	Subresource string
	// Namespace is empty for cluster-scoped objects, Namespaces among them.
	Namespace string
	// Name is also set for a list or watch that selects one metadata.name.
	Name string
	// GenerateName is set for a create that leaves the name to the server.
	GenerateName string
	// PatchType is set for a patch. Server-side apply is types.ApplyPatchType.
	PatchType types.PatchType
	DryRun    bool
	Path      string
}

// IsWrite reports whether the request can change what is stored. Dry runs and access reviews cannot.
func (r Request) IsWrite() bool {
	switch r.Verb {
	case "create", "update", "patch", "delete", "deletecollection":
		res := builtins().byResource[r.Resource]
		return r.Resource.Resource != "" && !r.DryRun && (res == nil || !res.is(review))
	}
	return false
}

// ParseRequest describes req. A create's name and a delete's dry run travel in the body, which it reads and leaves
// readable. It fails only if the body cannot be read.
func ParseRequest(req *http.Request) (Request, error) {
	c := &call{Request: parseURL(req), http: req, query: req.URL.Query()}
	if req.Body == nil || c.Verb != "create" && !strings.HasPrefix(c.Verb, "delete") {
		return c.Request, nil
	}
	body, err := io.ReadAll(req.Body)
	if err = errors.Join(err, req.Body.Close()); err != nil {
		return c.Request, fmt.Errorf("reading the request body: %w", err)
	}
	c.body, req.Body = body, io.NopCloser(bytes.NewReader(body))
	if c.Verb != "create" {
		if opts, err := c.deleteOptions(); err == nil {
			c.DryRun = len(opts.DryRun) > 0
		}
	} else if c.Name == "" {
		metadata := c.metadataInBody()
		if c.Name = metadata.Name; c.Name == "" {
			c.GenerateName = metadata.GenerateName
		}
	}
	return c.Request, nil
}

func (c *call) metadataInBody() metav1.ObjectMeta {
	if mediaType(c.http) == runtime.ContentTypeYAML {
		data, _ := c.bodyJSON()
		return Identity(data)
	}
	return Identity(c.body)
}

// Identity returns at least the names, UID, resourceVersion and owners' UIDs of an object in JSON or protobuf. It decodes
// little else, and returns nothing of a malformed one.
func Identity(body []byte) metav1.ObjectMeta {
	if envelope, err := unwrapProtobuf(body); err == nil {
		var partial metav1.PartialObjectMetadata // metadata is field 1 of every object
		_ = partial.Unmarshal(envelope.Raw)
		return partial.ObjectMeta
	}
	var identity metav1.ObjectMeta
	for name, value := range gjson.GetBytes(body, "metadata").ForEach {
		switch name.Str {
		case "name":
			identity.Name = value.Str
		case "generateName":
			identity.GenerateName = value.Str
		case "uid":
			identity.UID = types.UID(value.Str)
		case "resourceVersion":
			identity.ResourceVersion = value.Str
		case "ownerReferences":
			for _, uid := range value.Get("#.uid").Array() {
				identity.OwnerReferences = append(identity.OwnerReferences, metav1.OwnerReference{UID: types.UID(uid.Str)})
			}
		}
	}
	return identity
}

var requestInfos = &request.RequestInfoFactory{
	APIPrefixes:          sets.NewString("api", "apis"),
	GrouplessAPIPrefixes: sets.NewString("api"),
}

func parseURL(req *http.Request) Request {
	info, err := requestInfos.NewRequestInfo(req)
	if err != nil || !info.IsResourceRequest {
		return Request{Verb: strings.ToLower(req.Method), Path: req.URL.Path}
	}
	r := Request{
		Verb:        info.Verb,
		Resource:    schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource},
		Subresource: info.Subresource,
		Namespace:   info.Namespace,
		Name:        info.Name,
		DryRun:      req.URL.Query().Has("dryRun"),
		Path:        req.URL.Path,
	}
	if r.Resource.GroupResource() == namespaces {
		r.Namespace = ""
	}
	if r.Verb == "patch" {
		r.PatchType = types.PatchType(mediaType(req))
	}
	return r
}

func mediaType(req *http.Request) string {
	t, _, _ := mime.ParseMediaType(req.Header.Get("Content-Type"))
	return t
}

// call is one request being served.
type call struct {
	Request
	http      *http.Request
	query     url.Values
	body      []byte
	client    Client
	user      authenticationv1.UserInfo // after impersonation
	res       *resource
	warnings  []string
	write     writeID
	encodings *encodings // of the last remembered stage's result
}

func (c *call) key() key { return c.res.key(c.Namespace, c.Name) }

func (c *call) author() author {
	verb := c.Verb
	if c.PatchType == types.ApplyPatchType {
		verb = "apply"
	}
	return author{client: c.client.Name, user: c.user.Username, verb: verb, subresource: c.Subresource}
}

// manager names the field manager of a write: the one asked for, or else the user agent's first word.
func (c *call) manager() string {
	if m := c.query.Get("fieldManager"); m != "" {
		return m
	}
	agent, _, _ := strings.Cut(c.http.UserAgent(), "/")
	if agent == "" {
		return "Go-http-client"
	}
	return agent
}
