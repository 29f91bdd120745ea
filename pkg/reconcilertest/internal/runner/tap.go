package runner

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/realcluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// untapped marks the harness's own requests through a process's connection.
type untapped struct{}

// tap sits between a client and a server. It records requests, and makes the faults happen.
type tap struct {
	*wire
	cluster *cluster.Cluster
	// process is nil for the harness's own clients.
	process *process
	user    string
	next    http.RoundTripper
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
	q.Optional = kube.IsOptional(req.Context())
	if q.Write && (t.isReal() || q.Target.IsEvent()) && strings.Contains(req.Header.Get("Accept"), "protobuf") {
		req.Header.Set("Accept", runtime.ContentTypeJSON) // The text of an Event, or of a refusal, is read here too.
	}
	if t.process != nil && q.Verb != "watch" {
		t.started.Add(1)
		defer t.ended.Add(1)
	}
	recorded := t.records(req, q)
	if recorded {
		t.begin(&q)
	}
	resp, outcome, err := t.exchange(req, asked, &q)
	if recorded {
		t.trace.Record(q, outcome)
	}
	return resp, err
}

func (t *tap) describe(asked apiserver.Request) trace.Request {
	q := trace.Request{Verb: asked.Verb, Subresource: asked.Subresource, Write: asked.IsWrite()}
	if asked.PatchType == types.ApplyPatchType {
		q.Verb = "apply"
	}
	id := objects.ID{Cluster: t.cluster.Name, Kind: t.plan.Kinds.For(asked.Resource.GroupResource()), Namespace: asked.Namespace, Name: asked.Name}
	q.Target = t.clusters.Masked(id, asked.GenerateName)
	if seen, ok := t.clusters.Sighting(t.clusters.UIDOf(id)); ok {
		q.Target = seen.Masked
	}
	return q
}

// records leaves out what does not follow the reconciler's timing: Events, discovery, Leases that are kept outside any
// reconcile, and what informers and barriers ask.
func (t *tap) records(req *http.Request, q trace.Request) bool {
	if t.process == nil || q.Target.Kind.Kind == "" || q.Target.IsEvent() || q.Verb == "watch" {
		return false
	}
	ctx := req.Context()
	if q.Target.Kind == leaseKind && loop.From(ctx) == nil {
		t.clusters.Heartbeat(q.Target)
		return false
	}
	if t.process.client != cluster.ControllersClient {
		return false
	}
	return q.Write || loop.From(ctx) != nil || t.current.Load() != nil && (q.Verb != "list" || ctx.Value(kube.CallerKey{}) == nil)
}

// exchange sends a request unless a fault stops it. The outcome is for the story, and empty for a plain success.
func (t *tap) exchange(req *http.Request, asked apiserver.Request, q *trace.Request) (_ *http.Response, outcome string, _ error) {
	if t.process != nil {
		if err := t.injector.induced(asked, *q); err != nil {
			resp, err := refuse(req, err)
			return resp, toldInduced, err
		}
	}
	effect := t.injector.strike(*q)
	if effect == trace.SurvivesFailures {
		resp, err := refuse(req, apierrors.NewInternalError(errors.New("a fault made this request fail")))
		return resp, toldFailure, err
	}
	if tenancy, ok := t.cluster.Backend.(*realcluster.Tenancy); ok && q.Write {
		tenancy.Wrote(asked.Resource)
		defer t.unseen.add(asked)
	}
	before := t.cluster.Version()
	resp, err := t.next.RoundTrip(req)
	q.Changed = q.Write && t.cluster.Version() != before
	if err != nil {
		return nil, ": " + err.Error(), err
	}
	if outcome, err = t.inspect(resp, q); err != nil {
		return nil, ": " + err.Error(), err
	}
	switch effect {
	case trace.SurvivesCrashes:
		t.process.dead.Store(true)
		return nil, toldCrash, errors.Join(errStopped, resp.Body.Close())
	case trace.SurvivesTimeouts:
		_ = resp.Body.Close()
		resp, err := refuse(req, apierrors.NewTimeoutError("a fault hid the outcome of this request", 0))
		return resp, toldTimeout, err
	}
	return resp, outcome, nil
}

func (t *tap) inspect(resp *http.Response, q *trace.Request) (outcome string, _ error) {
	warnings, _ := utilnet.ParseWarningHeaders(resp.Header["Warning"])
	for _, w := range warnings {
		q.Pruned = q.Pruned || strings.HasPrefix(w.Text, "unknown field")
		if t.process == nil {
			t.trace.Add(trace.Warnings, w.Text)
		}
	}
	if q.Accepted = resp.StatusCode < http.StatusMultipleChoices; q.Accepted && !q.Write {
		return "", nil
	}
	body, err := io.ReadAll(resp.Body)
	if err = errors.Join(err, resp.Body.Close()); err != nil {
		return "", err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	field := func(name string) string { return gjson.GetBytes(body, name).String() }
	if !q.Accepted {
		if !q.Optional {
			t.checkRefusal(resp.StatusCode, *q, cmp.Or(field("message"), strings.ToValidUTF8(string(body), "")))
		}
		return ": " + cmp.Or(field("reason"), http.StatusText(resp.StatusCode)), nil
	}
	id, metadata := q.Target, apiserver.Identity(body)
	if metadata.UID == "" {
		return "", nil
	}
	id.Name = metadata.Name
	if q.Subresource == "" || q.Subresource == "status" {
		t.clusters.Saw(id, metadata.UID, metadata.GenerateName)
	}
	if t.process != nil && id.IsEvent() {
		t.trace.Add(trace.Events, fmt.Sprintf("%s %s %s", field("type"), field("reason"), cmp.Or(field("message"), field("note"))))
	} else if t.process != nil {
		t.checkOwners(id, metadata.OwnerReferences)
	}
	return "", nil
}

func (t *tap) checkRefusal(code int, q trace.Request, text string) {
	switch {
	case t.process == nil:
	case code == http.StatusNotImplemented:
		t.findings.Addf(trace.BadRow, "%s: %s", q, text)
	case code == http.StatusForbidden && t.user != "" && strings.Contains(text, fmt.Sprintf("ser %q ", t.user)):
		// A refusal of somebody whom the controller impersonates names that user instead.
		if q.Target.IsEvent() {
			q.Target.Name = "" // It is new in every run.
		}
		// What comes before repeats the name, even a generated one, which would make one cause look like many.
		reason := text[max(0, strings.Index(text, fmt.Sprintf("User %q ", t.user))):]
		t.findings.Addf(trace.Permitted, "the RBAC forbids %s: %s%s", q, reason, namespaceHint(q.Target.Namespace, t.plan.Namespace))
	}
}

// checkOwners looks at what a write stored, since the garbage collector removes the evidence.
func (t *tap) checkOwners(child objects.ID, owners []metav1.OwnerReference) {
	for _, ref := range owners {
		owner, known := t.clusters.Sighting(ref.UID)
		crosses := ""
		switch {
		case !known:
		case owner.Cluster != child.Cluster:
			crosses = "is in another cluster"
		case owner.Namespace != "" && child.Namespace == "":
			crosses = "is namespaced while its dependent is not"
		case owner.Namespace != "" && owner.Namespace != child.Namespace:
			crosses = "is in another namespace"
		}
		if crosses != "" {
			t.findings.Addf(trace.OwnersInScope, "%s has an ownerReference to %s, which %s: the garbage collector cannot follow it", child, owner.ID, crosses)
		}
	}
}
