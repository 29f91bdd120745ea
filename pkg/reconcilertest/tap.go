package reconcilertest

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
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
)

var errStopped = errors.New("the process has stopped")

// config returns a configuration whose requests are recorded. With no process it is the row's own.
func (r *run) config(c *cluster, p *process) *rest.Config {
	client, user := rowClient, ""
	if p != nil {
		client = p.client
	}
	if c.name == "" {
		user = r.users[client]
	}
	config := quiet(c.config(client, user))
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &tap{r, c.name, p, user, next} })
	return config
}

// tap sits between a client and a server. It records requests, and makes the faults happen.
type tap struct {
	*run
	clusterName string
	process     *process
	user        string
	next        http.RoundTripper
}

// CloseIdleConnections reaches a real connection pool.
func (t *tap) CloseIdleConnections() {
	if t.isReal() {
		utilnet.CloseIdleConnectionsFor(t.next)
	}
}

func (t *tap) RoundTrip(given *http.Request) (*http.Response, error) {
	if t.process != nil && t.process.dead.Load() {
		return nowhere{errStopped}.RoundTrip(given)
	}
	if t.isReal() && given.Context().Value(untapped{}) != nil {
		return t.next.RoundTrip(given)
	}
	req := given.Clone(given.Context())
	asked, err := apiserver.ParseRequest(req)
	if err != nil {
		return nil, err
	}
	q := t.describe(asked)
	if q.write && strings.Contains(req.Header.Get("Accept"), "protobuf") {
		req.Header.Set("Accept", runtime.ContentTypeJSON) // The reply is read here too.
	}
	recorded := t.records(req, q)
	if recorded {
		q.occurrence = t.journal.count(q)
	}
	resp, outcome, err := t.exchange(req, asked, &q)
	if recorded {
		t.journal.update(func() { t.journal.requests = append(t.journal.requests, q) })
	}
	if recorded && (q.write || outcome != "") {
		t.journal.tell("    %s%s", q, outcome)
	}
	return resp, err
}

func (t *tap) describe(asked apiserver.Request) request {
	q := request{verb: asked.Verb, subresource: asked.Subresource, write: asked.IsWrite()}
	if asked.PatchType == types.ApplyPatchType {
		q.verb = "apply"
	}
	q.target = identity{t.clusterName, t.kindFor(asked.Resource.GroupResource()), asked.Namespace, asked.Name}.masked(asked.GenerateName)
	if seen, ok := t.journal.sighting(t.journal.uidOf(q.target)); ok {
		q.target = q.target.masked(seen.generateName)
	}
	return q
}

// records leaves out what does not follow the reconciler's timing: Events, discovery, Leases that are kept outside any
// reconcile, and what informers and barriers ask.
func (t *tap) records(req *http.Request, q request) bool {
	if t.process == nil || q.target.kind.Kind == "" || isEvent(q.target) || q.verb == "watch" {
		return false
	}
	ctx := req.Context()
	if q.target.kind == leaseKind && loop.From(ctx) == nil {
		t.journal.update(func() { t.journal.heartbeats[q.target] = true })
		return false
	}
	if t.process.client != controllersClient {
		return false
	}
	return q.write || loop.From(ctx) != nil || t.reconciling.Load() && (q.verb != "list" || ctx.Value(kube.CallerKey{}) == nil)
}

var leaseKind = schema.GroupKind{Group: "coordination.k8s.io", Kind: "Lease"}

// incidental tells the objects that comparisons of whole clusters leave out.
func (r *run) incidental(id identity) (heartbeat bool) {
	r.journal.update(func() { heartbeat = r.journal.heartbeats[id] })
	return heartbeat || isEvent(id)
}

func isEvent(id identity) bool {
	return id.kind.Kind == "Event" && (id.kind.Group == "" || id.kind.Group == "events.k8s.io")
}

// exchange sends a request unless a fault stops it. The outcome is for the story, and empty for a plain success.
func (t *tap) exchange(req *http.Request, asked apiserver.Request, q *request) (_ *http.Response, outcome string, _ error) {
	if t.process != nil {
		if err := t.induced(asked, *q); err != nil {
			resp, err := refuse(req, err)
			return resp, ": fails, as the row asks", err
		}
	}
	fault := t.schedule.strikes(*q)
	if fault != "" {
		t.struck.Store(true)
	}
	if fault == SurvivesFailures {
		resp, err := refuse(req, apierrors.NewInternalError(errors.New("a fault made this request fail")))
		return resp, "  <- FAULT: fails", err
	}
	if q.write {
		t.journal.wrote(t.clusterName, asked.Resource)
	}
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, ": " + err.Error(), err
	}
	if outcome, err = t.inspect(resp, q); err != nil {
		return nil, ": " + err.Error(), err
	}
	switch fault {
	case SurvivesCrashes:
		t.process.dead.Store(true)
		return nil, "  <- FAULT: the process crashes after this", errors.Join(errStopped, resp.Body.Close())
	case SurvivesTimeouts:
		_ = resp.Body.Close()
		resp, err := refuse(req, apierrors.NewTimeoutError("a fault hid the outcome of this request", 0))
		return resp, "  <- FAULT: commits, but reports a timeout", err
	}
	return resp, outcome, nil
}

// refuse answers as a server would for an API error, and as a broken connection for any other.
func refuse(req *http.Request, cause error) (*http.Response, error) {
	_, _ = nowhere{}.RoundTrip(req) // It only closes the request.
	var known apierrors.APIStatus
	if !errors.As(cause, &known) {
		return nil, cause
	}
	status := known.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	body, err := json.Marshal(status)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: cmp.Or(int(status.Code), http.StatusInternalServerError), Request: req,
		Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Body: io.NopCloser(bytes.NewReader(body)),
	}, nil
}

// reply holds the fields of an object, an Event or a Status that the harness reads.
type reply struct {
	Metadata struct {
		Name, GenerateName string
		UID                types.UID
		OwnerReferences    []metav1.OwnerReference
	}
	Type, Reason, Message, Note string
}

func (t *tap) inspect(resp *http.Response, q *request) (outcome string, _ error) {
	if t.process == nil {
		warnings, _ := utilnet.ParseWarningHeaders(resp.Header["Warning"])
		for _, w := range warnings {
			t.journal.add(&t.journal.warnings, w.Text)
		}
	}
	if q.accepted = resp.StatusCode < http.StatusMultipleChoices; q.accepted && !q.write {
		return "", nil
	}
	body, err := io.ReadAll(resp.Body)
	if err = errors.Join(err, resp.Body.Close()); err != nil {
		return "", err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	var got reply
	if json.Unmarshal(body, &got) != nil && !q.accepted && got.Message == "" {
		got.Message = strings.ToValidUTF8(string(body), "")
	}
	switch id := q.target; {
	case !q.accepted:
		t.checkRefusal(resp.StatusCode, *q, got.Message)
		return ": " + cmp.Or(got.Reason, http.StatusText(resp.StatusCode)), nil
	case got.Metadata.UID == "":
	default:
		id.name = got.Metadata.Name
		if q.subresource == "" || q.subresource == "status" {
			t.journal.saw(id, got.Metadata.UID, got.Metadata.GenerateName)
		}
		if t.process != nil && isEvent(id) {
			t.journal.add(&t.journal.events, fmt.Sprintf("%s %s %s", got.Type, got.Reason, cmp.Or(got.Message, got.Note)))
		} else if t.process != nil {
			t.checkOwners(id, got.Metadata.OwnerReferences)
		}
	}
	return "", nil
}

func (t *tap) checkRefusal(code int, q request, message string) {
	switch {
	case t.process == nil:
	case code == http.StatusNotImplemented:
		t.find(badRow, fmt.Sprintf("%s: %s", q, message))
	case code == http.StatusForbidden && t.user != "" && strings.Contains(message, fmt.Sprintf("ser %q ", t.user)):
		// A refusal of somebody whom the controller impersonates names that user instead.
		t.find(Permitted, fmt.Sprintf("the RBAC forbids %s: %s", q, message))
	}
}
