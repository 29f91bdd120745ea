package apiserver_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

var (
	seeds     = flag.Int("seeds", 1, "how many random sequences to compare with the real server, for each kind")
	firstSeed = flag.Int("first-seed", 1, "the seed of the first sequence")
	requests  = flag.Int("requests", 100, "how many requests a sequence has")
	history   = flag.Int("history", 10, "how many earlier requests to print with a disagreement")
)

// kind is an entry of testdata/kinds.yaml.
type kind struct {
	Path     string
	Base     doc
	Edits    []doc
	Statuses []doc
	Fields   []string
	// Scale lists the content types in which the scale subresource is written.
	Scale []string
	// BareStatus keeps status writes to the status and the object's UID.
	BareStatus bool
	// BareMetadata leaves labels, annotations and finalizers alone.
	BareMetadata bool
}

var commonEdits = []doc{
	{"metadata": doc{"labels": doc{"tier": "front"}}},
	{"metadata": doc{"labels": doc{"tier": "back", "extra": "yes"}}},
	{"metadata": doc{"labels": doc{"tier": nil}}},
	{"metadata": doc{"labels": doc{"tier": "not a label"}}},
	{"metadata": doc{"annotations": doc{"note": "one"}}},
	{"metadata": doc{"finalizers": []any{"example.com/hold"}}},
	{"metadata": doc{"finalizers": nil}},
	{"surprise": true},
}

func eachSeed(t *testing.T, run func(*testing.T, *rand.Rand)) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			var key [32]byte
			copy(key[:], fmt.Sprint(seed, path.Base(path.Dir(t.Name()))))
			run(t, rand.New(rand.NewChaCha8(key)))
		})
	}
}

func TestRandomRequestsAgreeWithTheRealServer(t *testing.T) {
	t.Parallel()
	var kinds []kind
	if err := yaml.UnmarshalStrict(must(os.ReadFile("testdata/kinds.yaml")), &kinds); err != nil {
		t.Fatal(err)
	}
	for _, k := range kinds {
		t.Run(path.Base(k.Path), func(t *testing.T) {
			t.Parallel()
			eachSeed(t, func(t *testing.T, r *rand.Rand) { compareSequence(newPair(t), k, r) })
		})
	}
}

func compareSequence(p *pair, k kind, r *rand.Rand) {
	g := generator{kind: k, Rand: r, collection: p.in(k.Path)}
	start := map[*side]any{}
	for _, s := range []*side{p.remote, p.memory} {
		_, _, list := s.raw(op{method: "GET", path: g.collection})
		start[s] = field(decode(list), "metadata", "resourceVersion")
	}
	accepted := 0
	for range *requests {
		if o := g.next(); p.do(o).Code < 300 && o.method != "GET" {
			accepted++
		}
	}
	if accepted < *requests/20 {
		p.t.Errorf("only %d writes were accepted, so the sequence shows little", accepted)
	}
	p.expect(201, op{method: "POST", path: g.collection, body: merged(k.Base, doc{"metadata": doc{"name": "last", "labels": doc{"tier": "front"}}})})
	for _, selector := range []string{"", "tier=front"} {
		events := func(s *side) []any {
			return s.eventsUntilLast(fmt.Sprintf("%s?watch=true&timeoutSeconds=90&resourceVersion=%s&labelSelector=%s", g.collection, start[s], selector), s == p.remote)
		}
		if diff := disagreement(events(p.remote), events(p.memory)); diff != "" {
			p.t.Fatalf("events for %q:\n%s", selector, diff)
		}
	}
}

func (s *side) eventsUntilLast(watch string, isReal bool) []any {
	resp := s.send(op{method: "GET", path: watch})
	defer func() { _ = resp.Body.Close() }()
	var events []any
	latest, managers := map[any]any{}, map[any]any{}
	for stream := json.NewDecoder(resp.Body); latest["last"] == nil; {
		var raw json.RawMessage
		if err := stream.Decode(&raw); err != nil {
			s.t.Fatalf("watching %s: %v", watch, err)
		}
		event := s.mask(raw)
		obj, name := field(event, "object"), field(event, "object", "metadata", "name")
		// When the clock ticks between two writes, a real server may store nothing but a manager's new time.
		stamped := field(decode(raw), "object", "metadata", "managedFields")
		// It also stores a claim without its phase and a Job without its labels, which the next write adds invisibly.
		excused := !cmp.Equal(stamped, managers[name]) || field(obj, "kind") == "PersistentVolumeClaim" || field(obj, "kind") == "Job"
		if !isReal || !excused || field(event, "type") != "MODIFIED" || !cmp.Equal(obj, latest[name]) {
			events = append(events, event)
		}
		latest[name], managers[name] = obj, stamped
	}
	return events
}

type generator struct {
	kind
	*rand.Rand
	collection string
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func toJSON[T any](v T) string { return string(must(json.Marshal(v))) }

func merged(base doc, edits ...doc) string {
	out := []byte(toJSON(base))
	for _, e := range edits {
		out = must(jsonpatch.MergePatch(out, []byte(toJSON(e))))
	}
	return string(out)
}

func (g generator) rarely() bool { return g.IntN(10) == 0 }

func (g generator) edit() doc {
	if g.IntN(5) < 2 && !g.BareMetadata {
		return pick(g.Rand, commonEdits...)
	}
	return pick(g.Rand, g.Edits...)
}

// preconditions sometimes adds a right or wrong resourceVersion or UID to metadata.
func (g generator) preconditions(metadata doc, target string) doc {
	switch g.IntN(14) {
	case 0, 1, 2:
		metadata["resourceVersion"] = "$RV(" + target + ")"
	case 3:
		metadata["resourceVersion"] = "1"
	case 4:
		metadata["uid"] = "$UID(" + target + ")"
	case 5:
		metadata["uid"] = "another"
	}
	return metadata
}

func (g generator) object(metadata doc, extra ...doc) string {
	var edits []doc
	for range min(g.IntN(3), len(g.Edits)) {
		edits = append(edits, g.edit())
	}
	return merged(g.Base, slices.Concat(edits, extra, []doc{{"metadata": metadata}})...)
}

func (g generator) next() op {
	name := pick(g.Rand, "a", "a", "b", "c")
	target, query := g.collection+"/"+name, url.Values{}
	if g.rarely() {
		query.Set("dryRun", "All")
	}
	if g.rarely() {
		query.Set("fieldValidation", pick(g.Rand, "Strict", "Ignore"))
	}
	query.Set("fieldManager", pick(g.Rand, "one", "two"))
	sub, change := "", g.edit()
	var status []doc
	if len(g.Statuses) > 0 && g.IntN(4) == 0 {
		sub, change = pick(g.Rand, "/status", "/status", "/status", ""), doc{"status": pick(g.Rand, g.Statuses...)}
		status = []doc{change}
	}
	metadata := g.preconditions(doc{"name": name}, target)
	if sub != "" && g.BareStatus {
		metadata["uid"], g.Edits = "$UID("+target+")", nil
	}
	o := op{method: "PATCH", path: target + sub}
	switch g.IntN(20) {
	case 0, 1, 2:
		o = op{method: "POST", path: g.collection, body: g.object(doc{"name": name}, status...)}
	case 3:
		query.Set("dryRun", "All") // a stored name that is random would make the order of lists so
		o = op{method: "POST", path: g.collection, body: g.object(pick(g.Rand, doc{"generateName": "gen-"}, doc{"name": "Bad_Name"}, doc{}, doc{"name": "n", "namespace": "other"}))}
	case 4, 5, 6:
		o.method, o.body = "PUT", g.object(metadata, status...)
	case 7, 8, 9, 10:
		if query.Set("force", fmt.Sprint(g.IntN(2) == 0)); g.IntN(8) == 0 {
			o.body = merged(doc{"apiVersion": g.Base["apiVersion"], "kind": g.Base["kind"], "metadata": metadata}, change)
		} else {
			o.body = g.object(metadata, status...)
		}
		o.contentType = string(types.ApplyPatchType)
	case 11, 12, 13:
		patch := decode([]byte(toJSON(change)))
		if patch["metadata"] == nil {
			patch["metadata"] = metadata
		}
		o.contentType, o.body = string(pick(g.Rand, types.MergePatchType, types.StrategicMergePatchType)), toJSON(patch)
	case 14:
		if g.BareMetadata {
			return g.read(target)
		}
		o.contentType, o.body = string(types.JSONPatchType), pick(g.Rand,
			`[{"op":"remove","path":"/metadata/finalizers"}]`,
			`[{"op":"add","path":"/metadata/labels","value":{"tier":"front"}}]`,
			`[{"op":"test","path":"/metadata/labels/tier","value":"front"},{"op":"replace","path":"/metadata/labels/tier","value":"back"}]`,
			`[{"op":"replace","path":"/metadata/name","value":"renamed"}]`, `{"not":"a list"}`)
	case 15:
		if g.Scale == nil {
			return g.read(target)
		}
		o.path, o.body = target+"/scale", toJSON(doc{"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": doc{"name": name}, "spec": doc{"replicas": 1 + g.IntN(3)}})
		if o.contentType = pick(g.Rand, g.Scale...); o.contentType == "application/json" {
			o.method = "PUT"
		}
	case 16, 17:
		return g.deletion(target, query["dryRun"])
	default:
		return g.read(target)
	}
	o.path += "?" + query.Encode()
	return o
}

// deletion always asks for the background policy, since the others make a real server's answers depend on timing.
func (g generator) deletion(target string, dryRun []string) op {
	options := doc{"propagationPolicy": "Background", "dryRun": dryRun}
	if g.IntN(3) == 0 {
		options["gracePeriodSeconds"] = pick(g.Rand, 0, 20)
	}
	if g.IntN(6) == 0 {
		return op{method: "DELETE", path: g.collection + "?labelSelector=tier", body: toJSON(options)}
	}
	options["preconditions"] = g.preconditions(doc{}, target)
	return op{method: "DELETE", path: target, body: toJSON(options)}
}

func (g generator) read(target string) op {
	o, form := op{method: "GET", path: target}, "PartialObjectMetadata"
	if g.IntN(3) > 0 {
		// Every namespace of a real cluster has objects named default and kube-root-ca.crt.
		fields := []string{"metadata.name!=default", "metadata.name!=kube-root-ca.crt", pick(g.Rand, append(g.Fields, "metadata.name!=b", "metadata.name!=z", "spec.nonsense=1")...)}
		query := url.Values{"fieldSelector": {strings.Join(fields, ",")}, "labelSelector": {pick(g.Rand, "", "", "tier=front", "tier notin (back)", "!extra")}}
		o.path, form = g.collection+"?"+query.Encode(), form+"List"
	}
	if g.IntN(3) == 0 {
		o.accept = "application/json;as=" + form + ";g=meta.k8s.io;v=v1"
	}
	return o
}
