package compare

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func parse(t *testing.T, text string) (fields map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &fields); err != nil {
		t.Fatal(err)
	}
	return fields
}

func TestHasAndItsDiffAgree(t *testing.T) {
	for _, tc := range []struct {
		want, got string
		has       bool
	}{
		{`{a: 1}`, `{a: 1.0, b: 2}`, true},
		{`{a: 1}`, `{a: "1"}`, false},
		{`{a: 1}`, `{a: {b: 1}}`, false},
		{`{a: {b: 1}}`, `{}`, false},
		{`{a: 0, b: false, c: null, d: []}`, `{}`, true},
		{`{a: {}}`, `{a: {}}`, true},
		{`{a: {}}`, `{b: 1}`, false},
		{`{a: {}}`, `{a: {b: 1}}`, false},
		{`{a: null}`, `{a: 0}`, false},
		{`{a: []}`, `{a: [1]}`, false},
		{`{a: [1, 2]}`, `{a: [2, 1]}`, false},
		{`{a: [{b: 1}, {b: 1, c: 1}]}`, `{a: [{b: 1, c: 1}, {b: 1}, {}]}`, true},
		{`{a: [{b: 1}, {b: 1}]}`, `{a: [{b: 1}]}`, false},
	} {
		want, got := parse(t, tc.want), parse(t, tc.got)
		if diff := Objects(want, Project(want, got)); Has(want, got) != tc.has || (diff == "") != tc.has {
			t.Errorf("%s in %s: want %v, got %v and the diff:\n%s", tc.want, tc.got, tc.has, Has(want, got), diff)
		}
	}
}

func TestMaskHidesOnlyWhatVaries(t *testing.T) {
	const uid = "00000000-0000-4000-8000-000000000001"
	mask := Mask{UIDs: map[string]string{uid: "<owner>"}, Generated: map[string]string{"web-x7k2p": "web-*"}}
	got := mask.Apply(&unstructured.Unstructured{Object: parse(t, `
metadata: {name: web-x7k2p, uid: x, generation: 2, resourceVersion: "7", labels: {owner: `+uid+`, version: "7"}}
status: {observedGeneration: 1, message: "web-x7k2p since 2000-01-01T00:00:05Z", conditions: [{type: B, observedGeneration: 2}, {type: A}]}`)})
	want := parse(t, `
metadata: {name: web-*, labels: {owner: <owner>, version: "7"}}
status: {observedGeneration: <not current>, message: web-* since <time>, conditions: [{type: A}, {type: B, observedGeneration: <current>}]}`)
	if diff := Objects(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
