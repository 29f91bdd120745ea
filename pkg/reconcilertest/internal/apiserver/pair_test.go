package apiserver_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

type doc = map[string]any

// op is a request to send to both servers. In its body, $UID(PATH) and $RV(PATH) stand for the UID and resourceVersion
// that the object at PATH has on the server in question.
type op struct {
	method, path, body string
	contentType        string // JSON if empty
	accept, as         string
}

// answer is the part of a response on which the servers must agree.
type answer struct {
	Code     int
	Reason   string
	Warnings []string
	Body     any
	message  string
}

// differences lists where two answers differ, a line each: whole objects would bury it.
type differences struct {
	path  cmp.Path
	lines []string
}

func (d *differences) PushStep(step cmp.PathStep) { d.path = append(d.path, step) }
func (d *differences) PopStep()                   { d.path = d.path[:len(d.path)-1] }
func (d *differences) Report(r cmp.Result) {
	if want, got := d.path.Last().Values(); !r.Equal() {
		where := strings.NewReplacer(".(map[string]any)", "", ".([]any)", "").Replace(d.path.GoString())
		d.lines = append(d.lines, fmt.Sprintf("%s: real %v, memory %v", where, want, got))
	}
}

func disagreement[T any](want, got T) string {
	var d differences
	cmp.Equal(want, got, cmp.Reporter(&d), cmpopts.IgnoreUnexported(answer{}))
	return strings.Join(d.lines, "\n")
}

// side is one of the two servers.
type side struct {
	t       *testing.T
	host    string
	client  *http.Client
	aliases map[string]string // UIDs, numbered in order of appearance
}

// pair is the real server and an in-memory one, each with the Widget CRD and a new namespace of the same name.
type pair struct {
	t              *testing.T
	remote, memory *side
	server         *apiserver.Server
	ns             string
	log            []string
}

var installWidgets sync.Once

func newPair(t *testing.T) *pair {
	cluster := clustertest.Shared(t, localcluster.Options{NoWorkloads: true})
	installWidgets.Do(func() {
		if err := cluster.Apply(t.Context(), []byte(widgetCRD)); err != nil {
			t.Fatal(err)
		}
	})
	ns, s := clustertest.Namespace(t, cluster), apiserver.New(apiserver.Options{OwnerPermissions: true})
	t.Cleanup(s.Close)
	must(s.Seed(parse(widgetCRD)))
	must(s.Seed(parse(`{apiVersion: v1, kind: Namespace, metadata: {name: ` + ns + `}}`)))
	connect := func(config *rest.Config) *side {
		return &side{t: t, host: config.Host, client: must(rest.HTTPClientFor(config)), aliases: map[string]string{}}
	}
	return &pair{t: t, server: s, remote: connect(cluster.Config()), memory: connect(s.Config(apiserver.Client{})), ns: ns}
}

// in returns the path of a collection such as "api/v1/pods" in the pair's namespace.
func (p *pair) in(collection string) string {
	i := strings.LastIndex(collection, "/")
	return "/" + collection[:i] + "/namespaces/" + p.ns + collection[i:]
}

// do sends o to both servers, ends the test if they disagree, and returns the answer.
func (p *pair) do(o op) answer {
	p.t.Helper()
	want, got := p.remote.do(o), p.memory.do(o)
	p.log = append(p.log, fmt.Sprintf("%d %s %s %s %s", want.Code, o.method, o.path, o.contentType, o.body))
	if diff := disagreement(want, got); diff != "" {
		p.t.Fatalf("after\n%s\nreal: %s\nmemory: %s\n%s", strings.Join(p.log[max(0, len(p.log)-*history):], "\n"), want.message, got.message, diff)
	}
	return got
}

// expect is do for a request whose outcome the test depends on.
func (p *pair) expect(code int, o op) answer {
	p.t.Helper()
	a := p.do(o)
	if a.Code != code {
		p.t.Fatalf("%+v: both servers answered %d, want %d: %s", o, a.Code, code, a.message)
	}
	return a
}

// converge repeats a harmless request until the real server's controllers and caches give the in-memory answer.
func (p *pair) converge(o op, view func(answer) any) answer {
	p.t.Helper()
	got := p.memory.do(o)
	clustertest.Eventually(p.t, "agreement on "+o.path, func() error {
		if diff := disagreement(view(p.remote.do(o)), view(got)); diff != "" {
			return fmt.Errorf("after\n%s\n%s", strings.Join(p.log, "\n"), diff)
		}
		return nil
	})
	return got
}

func codeOnly(a answer) any { return a.Code }

func (s *side) send(o op) *http.Response {
	body := placeholder.ReplaceAllStringFunc(o.body, s.resolve)
	req := must(http.NewRequestWithContext(s.t.Context(), o.method, s.host+o.path, strings.NewReader(body)))
	req.Header.Set("User-Agent", "differential")
	req.Header.Set("Content-Type", "application/json")
	for name, value := range map[string]string{"Content-Type": o.contentType, "Accept": o.accept, "Impersonate-User": o.as} {
		if value != "" {
			req.Header.Set(name, value)
		}
	}
	return must(s.client.Do(req))
}

func (s *side) raw(o op) (code int, warnings []string, body []byte) {
	resp := s.send(o)
	defer func() { _ = resp.Body.Close() }()
	return resp.StatusCode, resp.Header["Warning"], must(io.ReadAll(resp.Body))
}

func decode(data []byte) doc {
	var d doc
	if err := json.Unmarshal(data, &d); err != nil {
		return doc{"text": string(data)}
	}
	return d
}

func field(d any, path ...string) any {
	for _, name := range path {
		m, _ := d.(doc)
		d = m[name]
	}
	return d
}

var (
	placeholder = regexp.MustCompile(`\$(UID|RV)\(([^)]*)\)`)
	uuid        = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	generated   = regexp.MustCompile(`\bgen-[a-z0-9]{5}\b`)
)

func (s *side) resolve(text string) string {
	m := placeholder.FindStringSubmatch(text)
	code, _, body := s.raw(op{method: "GET", path: m[2]})
	if code != http.StatusOK {
		return map[string]string{"UID": "absent", "RV": "1"}[m[1]]
	}
	return field(decode(body), "metadata", map[string]string{"UID": "uid", "RV": "resourceVersion"}[m[1]]).(string)
}

func (s *side) do(o op) answer {
	code, warnings, body := s.raw(o)
	a := answer{Code: code}
	if code >= http.StatusBadRequest {
		status := decode(body)
		a.Reason, _ = status["reason"].(string)
		if status["text"] == "404 page not found\n" { // what clients make of it
			a.Reason = "NotFound"
		}
		a.message, _ = status["message"].(string)
		return a
	}
	// A real server also gives advice on many kinds' fields.
	a.Warnings = slices.DeleteFunc(slices.Clone(warnings), func(w string) bool { return !strings.Contains(w, "unknown field") })
	if len(a.Warnings) == 0 {
		a.Warnings = nil
	}
	a.Body = s.mask(body)
	return a
}

// mask replaces what is random or depends on time. Whether such a field is present still counts, and so does which
// UIDs are equal.
func (s *side) mask(data []byte) any {
	data = uuid.ReplaceAllFunc(data, func(uid []byte) []byte {
		if s.aliases[string(uid)] == "" {
			s.aliases[string(uid)] = fmt.Sprint("uid-", len(s.aliases))
		}
		return []byte(s.aliases[string(uid)])
	})
	return maskValue("", decode(generated.ReplaceAll(data, []byte("gen-xxxxx"))))
}

func maskValue(name string, v any) any {
	switch v := v.(type) {
	case doc:
		if v["kind"] == "PartialObjectMetadata" { // a real server adds this annotation only to whole DaemonSets
			annotations, _ := field(v, "metadata", "annotations").(doc)
			if delete(annotations, "deprecated.daemonset.template.generation"); len(annotations) == 0 {
				delete(v["metadata"].(doc), "annotations")
			}
		}
		// A real server hides this field of an ExternalName Service from most answers, but stores and tracks it.
		if delete(v, "f:internalTrafficPolicy"); v["type"] == "ExternalName" {
			delete(v, "internalTrafficPolicy")
		}
		if name == "managedFields" {
			delete(v, "time")
		}
		for k, child := range v {
			if v[k] = maskValue(k, child); v[k] == nil && k == "creationTimestamp" || v[k] == "" && k == "continue" {
				delete(v, k)
			}
		}
		return v
	case []any:
		for i := range v {
			v[i] = maskValue(name, v[i])
		}
		if name == "managedFields" { // their order depends on their times
			slices.SortFunc(v, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
		return v
	}
	volatile := []string{"resourceVersion", "creationTimestamp", "deletionTimestamp", "lastTransitionTime", "continue", "clusterIP", "clusterIPs", "nodePort"}
	if v != nil && v != "" && v != "None" && slices.Contains(volatile, name) {
		return "masked"
	}
	return v
}
