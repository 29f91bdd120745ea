package apiserver_test

import (
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

const dropFinalizers = `{"metadata":{"finalizers":null}}`

func mergePatch(path, body string) op {
	return op{method: "PATCH", path: path, contentType: string(types.MergePatchType), body: body}
}

func post(path, yaml string) op { return op{method: "POST", path: path, body: toJSON(parse(yaml))} }

func get(path string) op { return op{method: "GET", path: path} }

func TestNamespaceLifecycleAgreesWithTheRealServer(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	name := p.ns + "-own"
	ns, maps := "/api/v1/namespaces/"+name, "/api/v1/namespaces/"+name+"/configmaps"
	late := post(maps+"?dryRun=All", `{kind: ConfigMap, metadata: {name: late}}`)
	p.expect(404, late)
	p.expect(403, op{method: "DELETE", path: "/api/v1/namespaces/default?dryRun=All"})
	p.expect(201, post("/api/v1/namespaces", `{kind: Namespace, metadata: {name: `+name+`}}`))
	p.expect(201, post(maps, `{kind: ConfigMap, metadata: {name: plain}}`))
	p.expect(201, post(maps, `{kind: ConfigMap, metadata: {name: held, finalizers: [example.com/hold]}}`))
	p.expect(201, post(p.in("api/v1/configmaps"), `{kind: ConfigMap, metadata: {name: elsewhere}}`))

	p.expect(200, op{method: "DELETE", path: ns})
	same(t, "a create while it terminates", 403, p.converge(late, codeOnly).Code)
	same(t, "the plain object", 404, p.converge(get(maps+"/plain"), codeOnly).Code)
	p.converge(get(maps+"/held"), func(a answer) any { return a })
	p.converge(get(ns), func(a answer) any { return []any{field(a.Body, "spec"), field(a.Body, "status", "phase")} })
	p.expect(200, mergePatch(maps+"/held", dropFinalizers))
	same(t, "the namespace", 404, p.converge(get(ns), codeOnly).Code)
	p.expect(200, get(p.in("api/v1/configmaps")+"/elsewhere"))
}

func TestCRDLifecycleAgreesWithTheRealServer(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	const definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	group := p.ns + ".example.com"
	crd, v1, v2 := definitions+"/things."+group, p.in("apis/"+group+"/v1/things"), p.in("apis/"+group+"/v2/things")
	const schema = `schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer, default: 1}, status: {type: string}}}}`
	definition := `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.` + group + `},
spec: {group: ` + group + `, scope: Namespaced, names: {kind: Thing, plural: things}, versions: [
{name: v1, served: true, storage: true, ` + schema + `}, {name: v2, served: true, storage: false, ` + schema + `}]}}`
	thing := func(version, rest string) string {
		return `{apiVersion: ` + group + `/` + version + `, kind: Thing, ` + rest + `}`
	}

	p.expect(404, get(v1))
	p.expect(422, post(definitions, strings.Replace(definition, "type: integer,", "", 1)))
	p.expect(201, post(definitions, definition))
	p.converge(get(crd), func(a answer) any { return field(a.Body, "status") })
	p.converge(get("/apis/"+group), func(a answer) any { return a })
	p.converge(get(v2), codeOnly)
	p.expect(201, post(v2, thing("v2", `metadata: {name: plain}, status: kept`)))
	p.expect(201, post(v1, thing("v1", `metadata: {name: held, finalizers: [example.com/hold]}`)))
	p.expect(409, op{method: "PATCH", path: v1 + "/plain?fieldManager=other", contentType: string(types.ApplyPatchType), body: thing("v1", `metadata: {name: plain}, size: 2`)})
	p.expect(200, mergePatch(v1+"/plain", `{"status":"counts as a generation"}`))
	p.expect(404, get(v1+"/plain/status"))
	p.expect(200, get(v2))
	grown := strings.ReplaceAll(definition, "size:", "shape: {type: string, default: round}, size:")
	for _, s := range []*side{p.remote, p.memory} {
		same(t, "applying a new schema", 200, s.do(op{method: "PATCH", path: crd + "?fieldManager=m&force=true", contentType: string(types.ApplyPatchType), body: grown}).Code)
	}
	same[any](t, "a new default", "round", field(p.converge(get(v1+"/plain"), func(a answer) any { return a }).Body, "shape"))
	p.expect(201, post(p.in("apis/example.com/v1/widgets"), `{apiVersion: example.com/v1, kind: Widget, metadata: {name: bystander}}`))

	watch := p.memory.send(get(v1 + "?watch=true"))
	defer func() { _ = watch.Body.Close() }()
	for _, s := range []*side{p.remote, p.memory} {
		same(t, "deleting the CRD", 200, s.do(op{method: "DELETE", path: crd}).Code)
	}
	same(t, "the plain object", 404, p.converge(get(v1+"/plain"), codeOnly).Code)
	p.converge(get(v1+"/held"), func(a answer) any { return a })
	p.expect(403, post(v1, thing("v1", `metadata: {name: late}`)))
	p.expect(200, mergePatch(v1+"/held", dropFinalizers))
	same(t, "the CRD", 404, p.converge(get(crd), codeOnly).Code)
	p.expect(200, get(p.in("apis/example.com/v1/widgets")+"/bystander"))

	var seen []any
	for line := range strings.Lines(string(must(io.ReadAll(watch.Body)))) {
		seen = append(seen, decode([]byte(line))["type"])
	}
	same(t, "events before the watch ended", []any{"ADDED", "ADDED", "MODIFIED", "DELETED", "DELETED"}, seen)
}

// It runs alone: beside other tests' writes, the watch that names no version can end early.
func TestPagesAndWatchListsAgreeWithTheRealServer(t *testing.T) {
	p := newPair(t)
	secrets := p.in("api/v1/secrets")
	for _, name := range []string{"a", "b", "c"} {
		p.expect(201, post(secrets, `{kind: Secret, metadata: {name: `+name+`}}`))
	}
	p.expect(200, get(secrets+"?limit=2"))
	p.expect(400, get(secrets+"?limit=2&continue=nonsense"))
	next := map[*side]string{}
	for _, s := range []*side{p.remote, p.memory} {
		_, _, first := s.raw(get(secrets + "?limit=2"))
		next[s] = secrets + "?limit=2&continue=" + url.QueryEscape(field(decode(first), "metadata", "continue").(string))
	}
	p.expect(200, op{method: "DELETE", path: secrets + "/c"})
	p.expect(201, post(secrets, `{kind: Secret, metadata: {name: d}}`))
	same(t, "the second page, from before those writes", "", disagreement(p.remote.do(get(next[p.remote])), p.memory.do(get(next[p.memory]))))

	p.expect(422, get(secrets+"?watch=true&sendInitialEvents=true"))
	initial := func(s *side, query string, n int) (events []string) {
		resp := s.send(get(secrets + "?watch=true&timeoutSeconds=90" + query))
		defer func() { _ = resp.Body.Close() }()
		for stream := json.NewDecoder(resp.Body); len(events) < n; {
			var raw json.RawMessage
			if err := stream.Decode(&raw); err != nil {
				t.Fatal(err)
			}
			events = append(events, toJSON(s.mask(raw)))
		}
		slices.Sort(events[:3])
		return events
	}
	// A real server on an old etcd has no watch-lists, but its plain watch starts with the same objects.
	p.converge(get(secrets+"?resourceVersion=0"), func(a answer) any { return a })
	want := append(initial(p.remote, "", 3),
		`{"object":{"apiVersion":"v1","kind":"Secret","metadata":{"annotations":{"k8s.io/initial-events-end":"true"},"resourceVersion":"masked"}},"type":"BOOKMARK"}`)
	same(t, "a watch-list", want, initial(p.memory, "&sendInitialEvents=true&allowWatchBookmarks=true&resourceVersionMatch=NotOlderThan", 4))
}

// A child is created by an apply that must not merge into an unowned object of the same name.
func TestApplyWithAnImpossibleVersionOnlyCreates(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	apply := op{method: "PATCH", path: p.in("api/v1/configmaps") + "/a?fieldManager=m&force=true", contentType: string(types.ApplyPatchType),
		body: `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, resourceVersion: "1"}}`}
	p.expect(201, apply)
	p.expect(409, apply)
	p.expect(500, post(p.in("api/v1/configmaps"), `{kind: ConfigMap, metadata: {name: b, resourceVersion: "1"}}`))
}

func TestEventsAreSharedByTwoGroups(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.expect(201, post(p.in("apis/events.k8s.io/v1/events"), `{kind: Event, metadata: {name: e}, eventTime: "2020-01-01T00:00:00.000000Z", type: Normal,
reason: Done, action: Do, note: text, reportingController: example.com/c, reportingInstance: one, regarding: {kind: Pod, name: p, namespace: `+p.ns+`}}`))
	same[any](t, "message", "text", field(p.expect(200, get(p.in("api/v1/events")+"/e")).Body, "message"))
	p.expect(200, get(p.in("api/v1/events")+"?fieldSelector=involvedObject.name%3Dp"))
}

func TestDiscoveryAgreesWithTheRealServer(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	paths := []string{"/api/v1"}
	for _, g := range field(p.memory.do(get("/apis")).Body, "groups").([]any) {
		paths = append(paths, "/apis/"+field(g, "preferredVersion", "groupVersion").(string))
	}
	compared := 0
	for _, path := range paths {
		describe := func(s *side) map[string]string {
			out := map[string]string{}
			resources, _ := field(s.do(get(path)).Body, "resources").([]any)
			for _, r := range resources {
				r := r.(doc)
				slices.SortFunc(r["verbs"].([]any), func(a, b any) int { return strings.Compare(a.(string), b.(string)) })
				delete(r, "storageVersionHash")
				out[r["name"].(string)] = toJSON(r)
			}
			return out
		}
		want, got := describe(p.remote), describe(p.memory)
		for name, description := range want {
			if got[name] != "" {
				compared++
				same(t, path+"/"+name, description, got[name])
				continue
			}
			resource, sub, _ := strings.Cut(name, "/")
			same(t, "the answer for "+name+", which discovery leaves out", 501, p.memory.do(get(path+"/"+resource+"/x/"+sub)).Code)
		}
	}
	if compared < 80 {
		t.Errorf("only %d resources were compared", compared)
	}
}
