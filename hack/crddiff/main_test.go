package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trimtab-dev/trimtab/hack/internal/crds"
)

const widgets = `
kind: Namespace
---
kind: CustomResourceDefinition
metadata: {name: widgets.test}
spec:
  scope: Namespaced
  names: {kind: Widget, plural: widgets, shortNames: [w]}
  versions:
  - name: v1
    served: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, properties: {spec: FIELD}}}
`

func read(t *testing.T, manifest string) []definition {
	t.Helper()
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "crd.yaml"), []byte(manifest), 0o600); err != nil {
		t.Fatal(err)
	}
	all, err := crds.Read(folder)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestFields(t *testing.T) {
	// A change with a complaint is refused. Its reverse passes, unless both is set.
	for _, tc := range []struct {
		was, is, complaint string
		both               bool
	}{
		{"description: a", "description: b", "", false},
		{"type: array", "type: array, x-kubernetes-list-type: atomic", "", false},
		{"x-kubernetes-validations: [{rule: a, message: x}]", "x-kubernetes-validations: [{rule: a, message: z}]", "", false},
		{"properties: {a: {required: [b], default: {}, maxLength: 1}}", "", ".a: removed", false},
		{"items: {properties: {a: {}}}", "items: {}", "[].a: removed", false},
		{"additionalProperties: {properties: {a: {}}}", "additionalProperties: {}", ".*.a: removed", false},
		{"additionalProperties: {type: string}", "", `: additionalProperties changed from {"type":"string"} to none`, true},
		{"type: string", "type: integer", `: type changed from "string" to "integer"`, true},
		{"format: int64", "format: int32", `: format changed from "int64" to "int32"`, true},
		{"", "required: [a]", ".a: newly required", false},
		{"", "enum: [a]", `: enum changed from none to ["a"]`, false},
		{"enum: [a, b]", "enum: [a]", `: enum value "b" removed`, false},
		{"minimum: 1", "minimum: 1.5", ": minimum tightened from 1 to 1.5", false},
		{"maximum: 2", "maximum: 1", ": maximum tightened from 2 to 1", false},
		{"maximum: 2", "maximum: 2, exclusiveMaximum: true", ": exclusiveMaximum changed from none to true", true},
		{"minLength: 1", "minLength: 2", ": minLength tightened from 1 to 2", false},
		{"", "maxLength: 9", ": maxLength tightened from none to 9", false},
		{"minItems: 1", "minItems: 2", ": minItems tightened from 1 to 2", false},
		{"maxItems: 2", "maxItems: 1", ": maxItems tightened from 2 to 1", false},
		{"minProperties: 1", "minProperties: 2", ": minProperties tightened from 1 to 2", false},
		{"maxProperties: 2", "maxProperties: 1", ": maxProperties tightened from 2 to 1", false},
		{"nullable: true", "", ": no longer nullable", false},
		{"", "pattern: a", `: pattern changed from none to "a"`, false},
		{"pattern: a", "pattern: b", `: pattern changed from "a" to "b"`, true},
		{"", "x-kubernetes-validations: [{rule: a}]", ": new or changed rule: a", false},
		{"x-kubernetes-validations: [{rule: a}]", "x-kubernetes-validations: [{rule: a, optionalOldSelf: true}]", ": new or changed rule: a", true},
		{"default: 1", "default: 2", ": default changed from 1 to 2", true},
		{"", "default: ''", `: default changed from none to ""`, true},
		{"", "x-kubernetes-list-type: set", `: x-kubernetes-list-type changed from none to "set"`, true},
		{"", "x-kubernetes-map-type: atomic", `: x-kubernetes-map-type changed from none to "atomic"`, true},
		{"x-kubernetes-list-map-keys: [a]", "x-kubernetes-list-map-keys: [b]", `: x-kubernetes-list-map-keys changed from ["a"] to ["b"]`, true},
		{"x-kubernetes-preserve-unknown-fields: true", "", ": x-kubernetes-preserve-unknown-fields changed from true to none", true},
		{"x-kubernetes-preserve-unknown-fields: true", "x-kubernetes-preserve-unknown-fields: true, properties: {a: {}}", ".a: has a schema where any value was kept", true},
	} {
		was, is := read(t, strings.Replace(widgets, "FIELD", "{"+tc.was+"}", 1)), read(t, strings.Replace(widgets, "FIELD", "{"+tc.is+"}", 1))
		var want breaks
		if tc.complaint != "" {
			want = breaks{"widgets.test/v1 .spec" + tc.complaint}
		}
		if diff := cmp.Diff(want, compare(was, is)); diff != "" {
			t.Errorf("{%s} to {%s} (-want +got):\n%s", tc.was, tc.is, diff)
		}
		if got := compare(is, was); (len(got) > 0) != tc.both {
			t.Errorf("{%s} to {%s}: got %q, want a complaint: %t", tc.is, tc.was, got, tc.both)
		}
	}
}

func TestDefinitions(t *testing.T) {
	was := strings.Replace(widgets, "FIELD", "{}", 1)
	for _, tc := range []struct{ from, to, want string }{
		{"[w]", "[w, wg]", ""},
		{"  versions:\n", "  versions:\n  - {name: v2, schema: {openAPIV3Schema: {}}}\n", ""},
		{"widgets.test", "gadgets.test", "widgets.test: removed"},
		{"Namespaced", "Cluster", `widgets.test: scope changed from "Namespaced" to "Cluster"`},
		{"[w]", "[]", `widgets.test: short name "w" removed`},
		{"name: v1", "name: v2", "widgets.test/v1: removed"},
		{"served: true", "served: false", "widgets.test/v1: no longer served"},
		{"{status: {}}", "{}", "widgets.test/v1: the status subresource changed from {} to none"},
	} {
		if got := strings.Join(compare(read(t, was), read(t, strings.Replace(was, tc.from, tc.to, 1))), "\n"); got != tc.want {
			t.Errorf("%q to %q: got %q, want %q", tc.from, tc.to, got, tc.want)
		}
	}
}

func TestAFolderWithNoDefinitionIsAnError(t *testing.T) {
	if _, err := crds.Read(t.TempDir()); err == nil {
		t.Error("an empty baseline would pass every comparison")
	}
}
