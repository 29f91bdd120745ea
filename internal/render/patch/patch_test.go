package patch_test

import (
	"strings"
	"testing"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	"github.com/google/go-cmp/cmp"

	"github.com/trimtab-dev/trimtab/internal/render/data"
	"github.com/trimtab-dev/trimtab/internal/render/patch"
)

// tagged turns each «key=value» into a comment line.
var tagged = strings.NewReplacer("«", "\n// +patch", "»", "\n")

func TestApply(t *testing.T) {
	const pod = `c: [{name: "a", image: "x", env: [{name: "A", value: "1"}]}, {name: "b"}]`
	// want is CUE, or else wrong is part of the error.
	for _, test := range []struct{ name, base, patch, want, wrong string }{
		{"adds", `a: b: 1`, `patch: a: {b: 1, c: 2}`, `a: {b: 1, c: 2}`, ""},
		{"conflict", `a: b: "hunter2"`, `patch: a: b: "x"`, "", "a.b already has another value; to replace it, put // +patchStrategy=retainKeys"},
		{"settles a default", `a: *1 | int, b: string, c: *["x"] | [...string]`, `patch: {a: 2, b: "x", c: ["y"]}`, `a: 2, b: "x", c: ["y"]`, ""},
		{"outside a default's type", `a: *1 | int`, `patch: a: "x"`, "", "a already has"},
		{"a default yields", `a: 2, b: ["x"]`, `patch: {a: *1 | int, b: *[] | [...string]}`, `a: 2, b: ["x"]`, ""},
		{"null is absent", `a: null`, `patch: a: b: 1`, `a: b: 1`, ""},
		{"no value", `a: 1`, `patch: b: string`, "", "b has no value"},
		{"by index", `a: [{x: 1}]`, `patch: a: [{y: 2}, {z: 3}]`, `a: [{x: 1, y: 2}, {z: 3}]`, ""},
		{"too short", pod, `patch: c: [{x: 1}]`, "", "c has 2 items and the patch has 1"},
		{"open patch", `a: [{}, {}]`, `patch: a: [{x: 1}, ...]`, `a: [{x: 1}, {}]`, ""},
		{"every item", `a: [{x: 1}, {}]`, `patch: a: [...{y: 2}]`, `a: [{x: 1, y: 2}, {y: 2}]`, ""},
		{"item defaults", `a: [...{x: *1 | int}]`, `patch: a: [{y: 2}]`, `a: [{x: 1, y: 2}]`, ""},
		{"key", pod, `patch: {«Key=name» c: [{name: "z"}, {name: "b", x: 1}]}`,
			`c: [{name: "a", image: "x", env: [{name: "A", value: "1"}]}, {name: "b", x: 1}, {name: "z"}]`, ""},
		{"key is inherited", pod, `«Key=name» patch: c: [{name: "a", env: [{name: "B"}]}]`,
			`c: [{name: "a", image: "x", env: [{name: "A", value: "1"}, {name: "B"}]}, {name: "b"}]`, ""},
		{"key conflict", pod, `«Key=name» patch: c: [{name: "a", image: "y"}]`, "", "c[0].image already"},
		{"key absent", `c: [{name: "a"}, {name: "b"}]`, `«Key=name» patch: c: [{x: 1}]`, `c: [{name: "a", x: 1}, {name: "b"}]`, ""},
		{"key and nothing", `c: [{name: "a"}]`, `«Key=name» patch: c: []`, `c: [{name: "a"}]`, ""},
		{"several keys", `p: [{n: 1, t: "a"}]`, `«Key=n,t» patch: p: [{n: 1, t: "b"}, {n: 1, t: "a", x: 1}]`, `p: [{n: 1, t: "a", x: 1}, {n: 1, t: "b"}]`, ""},
		{"nested key", `p: [{r: n: 1}]`, `«Key=r.n» patch: p: [{r: n: 2}]`, `p: [{r: n: 1}, {r: n: 2}]`, ""},
		{"key on scalars", `p: ["a", "b"]`, `«Key=name» patch: p: ["c", "a"]`, `p: ["a", "b", "c"]`, ""},
		{"retainKeys", `a: {b: {x: 1}, c: 1}`, `«Strategy=retainKeys» patch: a: b: {y: 2}`, `a: {b: {y: 2}, c: 1}`, ""},
		{"retainKeys by key", pod, "patch: {«Key=name»// +patchStrategy=retainKeys\nc: [{name: \"a\", x: 1}]}", `c: [{name: "a", x: 1}, {name: "b"}]`, ""},
		{"retainKeys on scalars", `a: [1, 2]`, `«Strategy=retainKeys» patch: a: [3]`, `a: [3]`, ""},
		{"retainKeys on the whole", `a: 1, b: 1`, `«Strategy=retainKeys» patch: {a: 2}`, `a: 2, b: 1`, ""},
		{"replace", pod, `«Strategy=replace» patch: c: [{name: "a"}]`, `c: [{name: "a"}]`, ""},
		{"replace with nothing", pod, `«Strategy=replace» patch: c: []`, `c: []`, ""},
		{"open", `a: {b: 1, c: 1, l: [1, 2]}`, `«Strategy=open» patch: {a: {b: 2, l: [3]}}`, `a: {b: 2, c: 1, l: [3]}`, ""},
		{"through a definition", pod, `
			#C: {name: string, if name != "" {«Strategy=replace» env: []}}
			patch: {for x in [1] {«Key=name» c: [for n in ["a"] {#C & {name: n}}]}}`, `c: [{name: "a", image: "x", env: []}, {name: "b"}]`, ""},
		{"through a reference", `s: a: 1`, `part: {«Strategy=retainKeys» a: 2}, patch: s: part`, `s: a: 2`, ""},
		{"on a reference", `s: a: 1`, `part: b: 2, patch: {«Strategy=retainKeys» s: part}`, `s: b: 2`, ""},
		{"through a choice", `s: a: 1`, `part: *{«Strategy=retainKeys» a: 2} | null, patch: s: part`, `s: a: 2`, ""},
		{"through a call", `c: [{name: "a", x: 1}]`, "import \"list\"\n" + `«Key=name» patch: c: list.Concat([[{name: "a", «Strategy=retainKeys» x: 2}], []])`, `c: [{name: "a", x: 2}]`, ""},
		{"jsonMergePatch", `a: {b: 1, c: 1}, l: [1]`, `p: {a: {b: null, c: 2}, l: [2]}, «Strategy=jsonMergePatch» patch: p`, `a: c: 2, l: [2]`, ""},
		{"jsonPatch", `l: [9007199254740993]`, `«Strategy=jsonPatch» patch: {operations: [{op: "add", path: "/l/-", value: 2}]}`, `l: [9007199254740993, 2]`, ""},
		{"jsonPatch in short", `a: 1`, `«Strategy=jsonPatch» patch: operations: [{op: "remove", path: "/a"}]`, `{}`, ""},
		{"jsonPatch misses", `a: 1`, `«Strategy=jsonPatch» patch: {operations: [{op: "remove", path: "/b"}]}`, "", "operations[0] (remove /b) names a path"},
		{"jsonPatch test", `a: "hunter2"`, `«Strategy=jsonPatch» patch: {operations: [{op: "test", path: "/a", value: "hunter22"}]}`, "", "found another value"},
	} {
		t.Run(test.name, func(t *testing.T) {
			compile := func(source string) cue.Value {
				v := cuecontext.New().CompileString(tagged.Replace(source))
				if v.Err() != nil {
					t.Fatal(v.Err())
				}
				return v
			}
			var got any
			node, err := patch.Apply(patch.FromOutput(compile(test.base)), patch.FromPatch(compile(test.patch).LookupPath(cue.ParsePath("patch"))))
			if err == nil {
				got, err = node.Data()
			}
			if test.wrong != "" {
				if err == nil || !strings.Contains(err.Error(), test.wrong) || strings.Contains(err.Error(), "hunter2") {
					t.Fatalf("got %v, %v; want an error with %q and no value", got, err, test.wrong)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(patch.FromOutput(compile(test.want)).Settled(), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

// FuzzApply checks that a patch never changes its input, loses nothing that it does not mention, and can be repeated.
func FuzzApply(f *testing.F) {
	comments := []string{"", "«Key=name»", "«Key=name,a.b»", "«Strategy=retainKeys»", "«Strategy=replace»", "«Strategy=open»", "«Strategy=jsonMergePatch»"}
	for i := range comments {
		f.Add(`[{"name":"a","x":1},{"name":"b"}]`, `[{"name":"b","a":{"b":2}},{"name":"c"}]`, uint8(i))
		f.Add(`{"a":{"b":1},"l":[1,2]}`, `{"a":{"c":null},"l":[1,2,3.5]}`, uint8(i))
		f.Add(`null`, `{"a":null}`, uint8(i))
		f.Add(`["a",null]`, `["b","b"]`, uint8(i))
	}
	f.Fuzz(func(t *testing.T, baseText, patchText string, comment uint8) {
		before, baseErr := data.Decode([]byte(baseText))
		changes, patchErr := data.Decode([]byte(patchText))
		if baseErr != nil || patchErr != nil {
			t.Skip()
		}
		ctx := cuecontext.New()
		tag := comments[int(comment)%len(comments)]
		template := ctx.CompileString(tagged.Replace("patch: {" + tag + "spec: _}"))
		p := patch.FromPatch(template.FillPath(cue.ParsePath("patch.spec"), data.Encode(ctx, changes)).LookupPath(cue.ParsePath("patch")))
		base := patch.FromData(map[string]any{"spec": before, "other": true})
		once, err := patch.Apply(base, p)
		if diff := cmp.Diff(before, base.Field("spec").Settled()); diff != "" {
			t.Fatalf("the input changed:\n%s", diff)
		}
		if err != nil {
			return
		}
		if once.Field("other") == nil {
			t.Fatal("a field that the patch does not mention is gone")
		}
		if strings.Contains(tag, "Key=") {
			// Items with no key are appended each time, so all that holds is that none is lost.
			old, _ := before.([]any)
			if items, _ := once.Field("spec").Settled().([]any); len(items) < len(old) {
				t.Fatalf("%v became %v", old, items)
			}
			return
		}
		twice, err := patch.Apply(once, p)
		if err != nil {
			t.Fatalf("the second time: %v", err)
		}
		if diff := cmp.Diff(once.Settled(), twice.Settled()); diff != "" {
			t.Fatalf("(-once +twice):\n%s", diff)
		}
	})
}
