package apiserver_test

import (
	"bytes"
	"flag"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
)

var corpus = flag.String("objects", "testdata/operator.yaml", "a glob of manifests, such as rendered charts, to create on both servers")

// Each object of a namespaced built-in kind must be accepted or refused alike, and get the same defaults.
func TestObjectsAgreeWithTheRealServer(t *testing.T) {
	t.Parallel()
	files := must(filepath.Glob(*corpus))
	if len(files) == 0 {
		t.Fatalf("no file matches %s", *corpus)
	}
	kinds := apiserver.New(apiserver.Options{})
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			p, compared := newPair(t), 0
			for _, d := range must(manifest.Parse(file, must(os.ReadFile(file)))) {
				obj := d.Unstructured()
				mapping, served := kinds.Mapping(obj.GroupVersionKind())
				if !served || !mapping.Namespaced {
					continue
				}
				root := "apis/"
				if mapping.Resource.Group == "" {
					root = "api/"
				}
				obj.SetNamespace("")
				create := op{method: "POST", path: p.in(root+obj.GetAPIVersion()+"/"+mapping.Resource.Resource) + "?dryRun=All", body: toJSON(obj)}
				want, got := p.remote.do(create), p.memory.do(create)
				if diff := disagreement(want, got); diff != "" {
					t.Errorf("%s %s:\nreal: %s\nmemory: %s\n%s", obj.GetKind(), obj.GetName(), want.message, got.message, diff)
				}
				compared++
			}
			t.Logf("%d objects compared", compared)
		})
	}
}

func TestSchedulingGatesAgreeWithTheRealServer(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	pods := p.in("api/v1/pods")
	pod := func(more string) op {
		return post(pods, `{kind: Pod, metadata: {name: gated}, spec: {automountServiceAccountToken: false, `+more+
			`schedulingGates: [{name: example.com/a}, {name: example.com/b}], containers: [{name: app, image: "app:1"}]}}`)
	}
	p.expect(422, pod("nodeName: one, "))
	p.expect(201, pod(""))
	for _, edit := range []struct {
		code int
		spec string
	}{
		{422, `{"schedulingGates":[{"name":"example.com/c"}]}`},
		{200, `{"nodeSelector":{"zone":"a"}}`},
		{422, `{"nodeSelector":{"zone":"b"}}`},
		{200, `{"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"gpu","operator":"Exists"}]}]}}}}`},
		{200, `{"schedulingGates":null,"nodeSelector":{"rack":"1"}}`},
		{422, `{"nodeSelector":{"shelf":"1"}}`},
		{422, `{"schedulingGates":[{"name":"example.com/a"}]}`},
	} {
		p.expect(edit.code, mergePatch(pods+"/gated", `{"spec":`+edit.spec+`}`))
	}
}

func TestTheSizeLimitAgreesWithTheRealServer(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	widgets := p.in("apis/example.com/v1/widgets")
	text := strings.Repeat("x", 800<<10)
	widget := func(name string, free doc) op {
		return op{method: "POST", path: widgets, body: toJSON(doc{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": doc{"name": name}, "spec": doc{"free": free}})}
	}
	expect := func(want int, o op) {
		for _, s := range []*side{p.remote, p.memory} {
			code, _, body := s.raw(o)
			same(t, "the answer of "+s.host, []any{want, want == 500}, []any{code, bytes.Contains(body, []byte("request is too large"))})
		}
	}
	expect(201, widget("fits", doc{"a": text}))
	expect(500, widget("large", doc{"a": text, "b": text}))
	expect(500, mergePatch(widgets+"/fits", toJSON(doc{"spec": doc{"free": doc{"b": text}}})))
}

func TestFieldSelectorsAgreeWithTheRealServer(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	const containers = `containers: [{name: app, image: "app:1"}]`
	p.expect(201, post(p.in("api/v1/pods"), `{kind: Pod, metadata: {name: a}, spec: {automountServiceAccountToken: false, nodeName: one, `+containers+`}}`))
	p.expect(201, post(p.in("apis/batch/v1/jobs"), `{kind: Job, metadata: {name: a}, spec: {template: {spec: {restartPolicy: Never, `+containers+`}}}}`))
	p.expect(201, post(p.in("api/v1/events"), `{kind: Event, metadata: {name: a}, source: {component: kubelet}, involvedObject: {name: a, namespace: `+p.ns+`}}`))
	for _, tc := range []struct {
		collection, selector string
		items                int
	}{
		{"api/v1/pods", "spec.host=one", 1},
		{"api/v1/pods", "status.podIPs=10.0.0.1", 0},
		{"apis/batch/v1/jobs", "status.successful=0", 1},
		{"apis/batch/v1/jobs", "status.successful=1", 0},
		{"api/v1/replicationcontrollers", "status.replicas=0", 0},
		{"api/v1/events", "source=kubelet", 1},
		{"apis/events.k8s.io/v1/events", "regarding.name=a", 1},
		{"apis/events.k8s.io/v1/events", "reportingController=other", 0},
	} {
		items, _ := field(p.expect(200, get(p.in(tc.collection)+"?fieldSelector="+url.QueryEscape(tc.selector))).Body, "items").([]any)
		same(t, tc.selector, tc.items, len(items))
	}
}
