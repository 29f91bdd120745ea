package apiserver

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metascheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	listvalidation "k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

func (s *Server) get(c *call) (reply, error) {
	e := s.lookup(c.key())
	if e == nil {
		return reply{}, s.notFound(c)
	}
	return c.replyWith(http.StatusOK, e)
}

// query is what a list or watch selects, and from which version.
type query struct {
	internalversion.ListOptions
	res       *resource
	namespace string
	version   int64 // 0 for the newest
}

func (c *call) listQuery() (*query, error) {
	q := &query{res: c.res, namespace: c.Namespace}
	if err := metascheme.ParameterCodec.DecodeParameters(c.query, metav1.SchemeGroupVersion, &q.ListOptions); err != nil {
		return nil, badRequest(err)
	}
	if errs := listvalidation.ValidateListOptions(&q.ListOptions, true); len(errs) > 0 {
		return nil, invalidOptions("ListOptions", errs)
	}
	if q.LabelSelector == nil {
		q.LabelSelector = labels.Everything()
	}
	if q.FieldSelector == nil {
		q.FieldSelector = fields.Everything()
	}
	if c.Name != "" && q.FieldSelector.Empty() { // the old /watch/.../NAME path
		q.FieldSelector = fields.OneTermEqualSelector("metadata.name", c.Name)
	}
	for _, r := range q.FieldSelector.Requirements() {
		if r.Field != "metadata.name" && r.Field != "metadata.namespace" && !slices.Contains(c.res.selectable, r.Field) {
			return nil, apierrors.NewBadRequest("field label not supported: " + r.Field)
		}
	}
	if q.ResourceVersion != "" {
		version, err := strconv.ParseUint(q.ResourceVersion, 10, 63)
		if err != nil {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("invalid resource version %q", q.ResourceVersion))
		}
		q.version = int64(version)
	}
	return q, nil
}

func (q *query) matches(e *entry) bool {
	if e == nil || q.namespace != "" && e.key.namespace != q.namespace || !q.LabelSelector.Matches(e.labels) {
		return false
	}
	if q.FieldSelector.Empty() {
		return true
	}
	obj, err := e.in(q.res)
	if err != nil {
		return true // Encoding it reports the error.
	}
	values := fields.Set{}
	for _, r := range q.FieldSelector.Requirements() {
		path := r.Field
		if q.res.custom == nil {
			path, values[r.Field] = cmp.Or(selectedPaths[path], path), selectedZeros[path]
		}
		if v, _, _ := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(path, ".")...); v != nil {
			values[r.Field] = fmt.Sprint(v)
		}
	}
	return q.FieldSelector.Matches(values)
}

// selectAt returns, sorted, what q selected when version was the newest. The caller holds the lock.
func (s *Server) selectAt(q *query, version int64) []*entry {
	stored := q.res.storage.GroupResource()
	state := s.objects[stored]
	if later := s.since(version); len(later) > 0 && state != nil {
		state = maps.Clone(state)
		for _, c := range slices.Backward(later) {
			if c.key.GroupResource == stored {
				state[c.key] = c.before
			}
		}
	}
	var out []*entry
	for _, e := range state {
		if q.matches(e) {
			out = append(out, e)
		}
	}
	return sorted(out)
}

// checkReached refuses a version from the future. The caller holds the lock.
func (s *Server) checkReached(version int64) error {
	if version <= s.version {
		return nil
	}
	err := apierrors.NewTimeoutError(fmt.Sprintf("Too large resource version: %d, current: %d", version, s.version), 0)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: metav1.CauseTypeResourceVersionTooLarge, Message: "Too large resource version"}}
	return err
}

type page struct {
	metav1.ListMeta
	entries []*entry
}

// page returns the next part of a list. Every part shows the state that the first one did.
func (s *Server) page(c *call) (page, error) {
	q, err := c.listQuery()
	if err != nil {
		return page{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	version, after := s.version, ""
	switch {
	case q.Continue != "" && q.version != 0:
		return page{}, apierrors.NewBadRequest("specifying resource version is not allowed when using continue")
	case q.Continue != "":
		token, _ := base64.RawURLEncoding.DecodeString(q.Continue) // what does not decode does not scan
		if _, err := fmt.Sscanf(string(token), "%d %q", &version, &after); err != nil {
			return page{}, apierrors.NewBadRequest("continue key is not valid")
		}
	case q.version != 0 && (q.ResourceVersionMatch == metav1.ResourceVersionMatchExact || q.ResourceVersionMatch == "" && q.Limit > 0):
		version = q.version
	case q.ResourceVersion == "0":
		version = s.cachedVersion(c, 0)
	}
	if err := s.checkReached(max(version, q.version)); err != nil {
		return page{}, err
	}
	p := page{entries: slices.DeleteFunc(s.selectAt(q, version), func(e *entry) bool { return e.key.path() <= after })}
	p.ResourceVersion = strconv.FormatInt(version, 10)
	// The watch cache, which serves version 0, ignores limits.
	if rest := int64(len(p.entries)) - q.Limit; q.Limit > 0 && rest > 0 && (q.ResourceVersion != "0" || q.Continue != "") {
		p.entries = p.entries[:q.Limit]
		p.Continue = base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d %q", version, p.entries[q.Limit-1].key.path()))
		if q.LabelSelector.Empty() && q.FieldSelector.Empty() {
			p.RemainingItemCount = ptr.To(rest)
		}
	}
	return p, nil
}

func (s *Server) list(c *call) (reply, error) {
	p, err := s.page(c)
	if err != nil {
		return reply{}, err
	}
	return c.replyWithPage(p)
}

func (c *call) replyWithPage(p page) (reply, error) {
	list := struct {
		metav1.TypeMeta
		Metadata metav1.ListMeta   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}{metav1.TypeMeta{APIVersion: c.res.GroupVersion().String(), Kind: c.res.listKind}, p.ListMeta, make([]json.RawMessage, len(p.entries))}
	if c.metadataOnly() {
		if list.TypeMeta = metaKind("PartialObjectMetadataList"); len(p.entries) == 0 {
			list.Items = nil
		}
	}
	for i, e := range p.entries {
		var err error
		if c.res.custom == nil && !c.metadataOnly() {
			// Items of built-in lists carry no kind, which is why a typed informer's objects have none.
			obj, _ := e.in(c.res) // Only a webhook can fail.
			list.Items[i], err = json.Marshal(without(obj.Object, "apiVersion", "kind"))
		} else {
			list.Items[i], err = c.encodeEntry(e)
		}
		if err != nil {
			return reply{}, err
		}
	}
	return jsonReply(http.StatusOK, list)
}
