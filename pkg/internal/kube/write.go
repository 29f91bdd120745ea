package kube

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Effect is what a write did to its object.
type Effect uint8

const (
	// Unknown means that only the server can tell. With no name, it covers a whole collection.
	Unknown Effect = iota
	// Stored means that the object exists at ResourceVersion.
	Stored
	// Deleted means that the object with that UID is gone or terminating.
	Deleted
	// Gone means that the object with that UID no longer exists.
	Gone
)

// Write is one request that changed the cluster, or may have.
type Write struct {
	Cluster *Cluster
	Target
	Effect Effect
	// Exact is set if ResourceVersion is known to hold this write, and no other change that its writer has not seen.
	Exact           bool
	UID             types.UID
	ResourceVersion string
	Labels          map[string]string
}

// stores reports whether a write to the target can change a stored object.
func stores(t Target) bool {
	switch t.Subresource {
	case "exec", "attach", "portforward", "proxy", "token":
		return false
	}
	return t.Resource.Resource != "" && t.Resource.Group != "authorization.k8s.io" &&
		t.Resource.Group != "authentication.k8s.io"
}

// read fills in the effect from a successful reply, and reports whether there is anything to record.
func (w *Write) read(verb, contentType string, body []byte) bool {
	r, ok := decodeReply(contentType, body)
	m := &r.Metadata
	switch {
	case !ok, verb == "deletecollection", w.Subresource == "eviction", w.Subresource == "binding":
		// The reply does not describe the object.
	case w.Subresource == "scale":
		w.ResourceVersion = m.ResourceVersion
	case verb == "delete" && r.Kind == "Status":
		if w.UID = r.Details.UID; w.UID != "" {
			w.Effect = Gone
		}
	case verb == "delete":
		if w.Effect, w.UID, w.ResourceVersion = Gone, m.UID, m.ResourceVersion; m.DeletionTimestamp != nil && w.lingers(m) {
			w.Effect = Deleted
		}
	case m.ResourceVersion == "":
		return r.Kind == "Status"
	default:
		w.Effect, w.Name, w.UID, w.ResourceVersion, w.Labels = Stored, m.Name, m.UID, m.ResourceVersion, m.Labels
		// Removing the last finalizer deletes the object, and the reply keeps the old version.
		if m.DeletionTimestamp != nil && !w.lingers(m) {
			w.Effect = Gone
		}
	}
	return true
}

// lingers reports whether something keeps a deleted object in being. A Namespace has further finalizers in its spec.
func (w *Write) lingers(m *replyMetadata) bool {
	return len(m.Finalizers) > 0 || w.Resource.Resource == "namespaces" ||
		m.DeletionGracePeriodSeconds != nil && *m.DeletionGracePeriodSeconds > 0
}

type reply struct {
	Kind     string        `json:"kind"`
	Metadata replyMetadata `json:"metadata"`
	Details  struct {
		UID types.UID `json:"uid"`
	} `json:"details"`
}

type replyMetadata struct {
	Name                       string            `json:"name"`
	UID                        types.UID         `json:"uid"`
	ResourceVersion            string            `json:"resourceVersion"`
	Labels                     map[string]string `json:"labels"`
	Finalizers                 []string          `json:"finalizers"`
	DeletionTimestamp          *metav1.Time      `json:"deletionTimestamp"`
	DeletionGracePeriodSeconds *int64            `json:"deletionGracePeriodSeconds"`
}

func decodeReply(contentType string, body []byte) (r reply, ok bool) {
	if !strings.HasPrefix(contentType, runtime.ContentTypeProtobuf) {
		ok = json.Unmarshal(body, &r) == nil
		return r, ok
	}
	raw, kind, ok := unwrapProtobuf(body)
	if !ok {
		return r, false
	}
	r.Kind = kind
	if kind == "Status" {
		var status metav1.Status
		if status.Unmarshal(raw) == nil && status.Details != nil {
			r.Details.UID = status.Details.UID
		}
		return r, true
	}
	// Metadata is field 1 of every object, and the other fields are skipped.
	var m metav1.PartialObjectMetadata
	if m.Unmarshal(raw) != nil {
		return r, false
	}
	r.Metadata = replyMetadata{m.Name, m.UID, m.ResourceVersion, m.Labels, m.Finalizers, m.DeletionTimestamp, m.DeletionGracePeriodSeconds}
	return r, true
}

// deleteIsDryRun looks in the body, where a delete carries its options.
func deleteIsDryRun(req *http.Request) bool {
	if req.GetBody == nil {
		return false
	}
	reader, err := req.GetBody()
	if err != nil {
		return false
	}
	defer func() { _ = reader.Close() }()
	body, _ := io.ReadAll(reader)
	var options metav1.DeleteOptions
	if raw, _, ok := unwrapProtobuf(body); ok {
		_ = options.Unmarshal(raw)
	} else {
		_ = json.Unmarshal(body, &options)
	}
	return len(options.DryRun) > 0
}
