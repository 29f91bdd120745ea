package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
	"github.com/trimtab-dev/trimtab/internal/render/engine"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

const honest = `
parameter: n: *1 | int
output: {apiVersion: "v1", kind: "ConfigMap", data: app: context.appName, big: 9007199254740993, n: parameter.n}
`

func cue(template, properties string) render.Request {
	return render.Request{
		Name:    "web",
		Context: render.Context{Name: "shop-web", Namespace: "store", AppName: "shop", AppRevision: "shop-v1", AppRevisionNum: 1, Cluster: "local", ClusterVersion: "v1.36.3"},
		Component: render.Use{
			Definition: render.Definition{Kind: render.ComponentKind, Name: "thing", Template: template}, Properties: json.RawMessage(properties),
		},
	}
}

func chart(template string) render.Request {
	r := cue("", "")
	r.Component.Definition.Helm = &v1alpha1.Helm{Version: "1.0.0"}
	// The noise makes the archive large enough to be known by its address.
	noise := make([]byte, 8192)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	r.Chart = charttest.Chart{Name: "c", Version: "1.0.0", Files: map[string]string{"templates/a.yaml": template, "noise": string(noise)}}.Archive()
	return r
}

const spinning = `{{ $l := until 9999 }}{{ range $l }}{{ range $l }}{{ range $l }}{{ end }}{{ end }}{{ end }}`

func wantLimit(t *testing.T, err error, limit string) {
	t.Helper()
	if fault, ok := errors.AsType[*render.Error](err); !ok || fault.Reason != render.LimitExceeded || !strings.Contains(fault.Message, limit) {
		t.Errorf("got %v, want the limit %s exceeded", err, limit)
	}
}

func mustRender(t testing.TB, p *Pool, r render.Request) []render.Object {
	t.Helper()
	objects, err := p.Render(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func (w *workers) idlers() []*process {
	w.mu.Lock()
	defer w.mu.Unlock()
	return append([]*process(nil), w.idle...)
}

func isCached(p *Pool, r render.Request) bool {
	j, err := p.newJob(opRender, r, nil, p.limits(context.Background()))
	if err != nil {
		return false
	}
	_, hit := p.cached(j)
	return hit
}

func TestAgreesWithTheEngine(t *testing.T) {
	t.Parallel()
	judged := cue(honest, "")
	judged.Component.Definition.HealthPolicy = "isHealth: context.output.n == 1"
	requests := []render.Request{judged, cue(honest, `{"n": 2}`), cue(honest, `{"n": "two"}`), cue("output: {", "")}
	// More charts than a worker keeps, and the last one again with other properties.
	for i := range chartSlots + 2 {
		requests = append(requests, chart(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: s%d}, n: '{{ .Values.n }}'}", i)))
	}
	for _, again := range []render.Request{requests[len(requests)-1], requests[4]} {
		again.Component.Properties = json.RawMessage(`{"n": 2}`)
		requests = append(requests, again)
	}
	ask := func(r render.Renderer, request render.Request) []any {
		objects, err := r.Render(t.Context(), request)
		answers := []any{objects, err, r.Check(t.Context(), request), r.Compile(t.Context(), request.Component.Definition, request.Chart)}
		if err == nil {
			verdicts, err := r.Judge(t.Context(), request, objects)
			answers = append(answers, verdicts, err)
		}
		return answers
	}
	p, direct := New(t.Context(), Limits{}), engine.New()
	for range 2 {
		for i, request := range requests {
			if diff := cmp.Diff(ask(direct, request), ask(p, request)); diff != "" {
				t.Errorf("request %d (-engine +pool):\n%s", i, diff)
			}
		}
	}
	if got := len(p.workers.idlers()); got != 1 {
		t.Errorf("got %d workers, want one for all", got)
	}
}

func TestCacheKey(t *testing.T) {
	t.Parallel()
	p := New(t.Context(), Limits{})
	changes := map[string]func(*render.Request){
		"revision":    func(r *render.Request) { r.Context.AppRevision, r.Context.AppRevisionNum = "shop-v2", 2 },
		"labels":      func(r *render.Request) { r.Context.AppLabels = map[string]string{"a": "b"} },
		"annotations": func(r *render.Request) { r.Context.AppAnnotations = map[string]string{"a": "b"} },
		"cluster":     func(r *render.Request) { r.Context.ClusterVersion = "v1.35.0" },
		"always name": func(r *render.Request) { r.Context.Name = "other" },
		"always n":    func(r *render.Request) { r.Component.Properties = json.RawMessage(`{"n": 2}`) },
	}
	for expression, matters := range map[string]string{
		"1": "", "context.revision": "revision", "context.appLabels": "labels", "context.appAnnotations": "annotations",
		"context.clusterVersion": "cluster", `context["app"+"Revision"]`: "revision labels annotations cluster",
	} {
		request := cue(honest+"output: x: "+expression, "")
		mustRender(t, p, request)[0].Manifest.SetName("changed")
		if mustRender(t, p, request)[0].Manifest.GetName() == "changed" {
			t.Error("a caller changed the cache")
		}
		for name, change := range changes {
			changed := request
			change(&changed)
			if got, want := isCached(p, changed), !strings.Contains(matters, name) && !strings.HasPrefix(name, "always"); got != want {
				t.Errorf("%s after a change of %s: got cached = %t, want %t", expression, name, got, want)
			}
		}
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	small := Limits{Memory: 64 << 20, CPU: time.Minute, Output: 4096, Objects: 3}
	for name, c := range map[string]struct {
		limits  Limits
		request render.Request
		want    string
	}{
		"time":           {Limits{CPU: 100 * time.Millisecond}, chart(spinning), "render-cpu-time"},
		"one allocation": {small, chart(`{{ repeat 1000000000 "a" | len }}`), "render-memory"},
		"growth":         {small, cue("import \"list\"\n"+honest+`output: x: [for a in list.Range(0, 999, 1) {"\(a)" + "a"*500000}]`, ""), "render-memory"},
		"stack":          {small, chart(`{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ print $d }}`), "render-memory"},
		"bytes":          {small, cue(honest+`output: x: "a" * 5000`, ""), "render-output"},
		"objects":        {small, chart("{{ range until 4 }}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: s{{ . }}}}{{ end }}"), "render-objects"},
	} {
		t.Run(name, func(t *testing.T) {
			p := New(t.Context(), c.limits)
			_, err := p.Render(t.Context(), c.request)
			wantLimit(t, err, c.want)
			if !isCached(p, c.request) {
				t.Error("the verdict is not remembered")
			}
			mustRender(t, p, cue(honest, ""))
		})
	}
}

func TestRunawaysLeaveAWorker(t *testing.T) {
	t.Parallel()
	p := New(t.Context(), Limits{CPU: time.Minute})
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for i := range 8 {
		request := chart(spinning)
		request.Context.Namespace = fmt.Sprint("n", i)
		callers.Go(func() {
			if _, err := p.Render(ctx, request); !errors.Is(err, context.Canceled) || isCached(p, request) {
				t.Errorf("got %v, want a cancellation that is not remembered", err)
			}
		})
	}
	eventually(t, "one spins", func() bool {
		p.turns.mu.Lock()
		defer p.turns.mu.Unlock()
		return len(p.turns.running) > 0
	})
	mustRender(t, p, cue(honest, ""))
	cancel()
	callers.Wait()
}

func TestWorkersComeAndGo(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p, n := New(ctx, Limits{}), 0
	next := func() *process {
		n++
		mustRender(t, p, cue(honest, fmt.Sprintf(`{"n": %d}`, n)))
		return p.workers.idlers()[0]
	}
	killed := next()
	if err := killed.cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	<-killed.exited

	// This is all that a worker sees of its parent's death.
	orphan := next()
	if err := orphan.in.Close(); err != nil {
		t.Fatal(err)
	}
	<-orphan.exited

	idle := next()
	idle.retirement.Reset(0)
	<-idle.exited

	last := next()
	cancel()
	<-last.exited
}

func TestRaisedLimitTakesEffect(t *testing.T) {
	t.Parallel()
	limits := DefaultLimits()
	limits.Output = 1024
	p := &Pool{newState(t.Context()), func(context.Context) Limits { return limits }}
	request := cue(honest+`output: x: "a" * 2000`, "")
	_, err := p.Render(t.Context(), request)
	wantLimit(t, err, "render-output")
	limits.Output = 4096
	mustRender(t, p, request)
}

func TestWorkerKilledAtWork(t *testing.T) {
	t.Parallel()
	p := New(t.Context(), Limits{CPU: time.Minute})
	mustRender(t, p, cue(honest, ""))
	worker := p.workers.reuse(p.limits(t.Context()))
	j, err := p.newJob(opRender, chart(spinning), nil, worker.limits)
	if err != nil {
		t.Fatal(err)
	}
	// Sooner or later, the kill gives the same answer: the job never ends by itself.
	time.AfterFunc(50*time.Millisecond, func() { _ = worker.cmd.Process.Kill() })
	if res, err := p.workers.runOn(t.Context(), worker, j); !errors.Is(err, errLost) || res.exceeded != "" {
		t.Errorf("got %+v and %v, want a lost worker and no verdict on the chart", res, err)
	}
	mustRender(t, p, cue(honest, `{"n": 2}`))
}

func TestNewValuesAreNotCached(t *testing.T) {
	p, r := New(t.Context(), Limits{}), chart(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: {{ randAlpha 64 | sha1sum | quote }} } }`)
	r.Release = &render.Release{Revision: 1}
	var values []any
	for i := range 3 {
		got, err := p.RenderChart(t.Context(), r)
		if err != nil {
			t.Fatal(err)
		}
		if values = append(values, got.Objects[0].Manifest.Object["data"].(map[string]any)["v"]); i == 1 {
			r.Release.Generated = got.Generated
		}
	}
	if values[0] == values[1] || values[1] != values[2] {
		t.Errorf("got %v, want a new value until one is stored", values)
	}
}

func TestGeneratingKeysIsNotTheChartsTime(t *testing.T) {
	t.Parallel()
	p := New(t.Context(), Limits{CPU: 200 * time.Millisecond})
	keys := func(loop string) error {
		r := chart(loop + `{{ end }}{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}`)
		r.Release = &render.Release{Revision: 1}
		_, err := p.RenderChart(t.Context(), r)
		return err
	}
	if err := keys(`{{ $_ := genPrivateKey "rsa" }}{{ range until 4 }}{{ $_ := genCA "ca" 1 }}`); err != nil {
		t.Error(err)
	}
	wantLimit(t, keys(`{{ range until 16 }}{{ $_ := genPrivateKey "ecdsa" }}{{ end }}{{ range until 100 }}{{ $_ := genCA "ca" 1 }}`), "render-cpu-time")
}
