package children

import (
	"encoding/json"
	"errors"
	"maps"
	"math"
	"math/rand"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/equality"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/randfill"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

type inlined struct {
	Inner, Hidden string
	Tie           int
}

type rival struct{ Tie int }

type recursive struct {
	Next *recursive `json:"next"`
}

func TestWriterLeavesOutOnlyWhatIsUnset(t *testing.T) {
	for name, c := range map[string]struct {
		writer writer
		value  any
		want   string
	}{
		"a built-in type": {writer{builtIn: true}, corev1.ServicePort{Port: 80}, `{"port":80}`},
		"a required zero": {writer{builtIn: true}, corev1.ContainerPort{}, `{"containerPort":0}`},
		"a required string": {writer{}, struct {
			Name string `json:"name"`
		}{}, `{"name":""}`},
		"that in a built-in type": {writer{builtIn: true}, corev1.EnvVar{Value: "v"}, `{"value":"v"}`},
		"pointers": {writer{builtIn: true}, corev1.SecurityContext{Privileged: new(false), Capabilities: &corev1.Capabilities{}},
			`{"capabilities":{},"privileged":false}`},
		"bytes":                 {writer{}, map[string][]byte{"none": nil, "some": []byte("a")}, `{"none":"","some":"YQ=="}`},
		"nulls that are values": {writer{}, object{"a": nil, "b": []any{nil}}, `{"a":null,"b":[null]}`},
		"nulls that are not": {writer{dropNulls: true}, object{"a": nil, "b": []any{object{"c": nil}, nil}, "d": ":null"},
			`{"b":[{},null],"d":":null"}`},
		"Go values in a map": {writer{}, object{"i": 1, "u": uint8(2), "f": .5, "n": json.Number("3"), "l": []string{"x"}, "m": map[int]bool{1: true}},
			`{"f":0.5,"i":1,"l":["x"],"m":{"1":true},"n":3,"u":2}`},
		"types that write themselves": {writer{}, struct {
			Address netip.Addr
			Raw     runtime.RawExtension
			Never   metav1.Time
		}{Address: netip.IPv6Loopback(), Raw: runtime.RawExtension{Raw: []byte(`{"b": null, "a": 1}`)}}, `{"Address":"::1","Raw":{"a":1,"b":null}}`},
		"tags": {writer{}, struct {
			Skipped string    `json:"-"`
			Quoted  int       `json:"quoted,string"`
			Empty   []int     `json:"empty,omitempty"`
			Kept    []int     `json:"kept,omitzero"`
			Zero    time.Time `json:"zero,omitzero"`
			Nil     []int     `json:"nil"`
			private int
		}{"x", 1, []int{}, []int{}, time.Time{}.Local(), nil, 1}, `{"kept":[],"quoted":"1"}`},
		"embedding": {writer{}, struct {
			inlined
			*rival
			*recursive
			Hidden int
		}{inlined{"i", "h", 1}, &rival{2}, nil, 3}, `{"Hidden":3,"Inner":"i"}`},
	} {
		if c.writer.write(c.value); c.writer.err != nil || string(c.writer.text) != c.want {
			t.Errorf("%s: got %s, %v; want %s", name, c.writer.text, c.writer.err, c.want)
		}
	}
}

// limit is unset at -1, so its 0 is meant.
type limit int

func (l limit) IsZero() bool { return l == -1 }

type level int

func (level) MarshalText() ([]byte, error) { return []byte("high"), nil }

func TestWriterAgreesWithEncodingJSON(t *testing.T) {
	for name, value := range map[string]any{
		"an unexported type embedded under a name": &struct {
			inlined `json:"a"`
			*rival  `json:"b,omitzero"`
			limit   `json:"c"`
		}{inlined{"i", "h", 1}, &rival{2}, 3},
		"a type with a zero of its own": &struct {
			Meant, Unset limit  `json:",omitzero"`
			Pointer, Nil *limit `json:",omitzero"`
		}{Unset: -1, Pointer: new(limit(-1))},
		"omitzero on an interface": &struct {
			Any any `json:",omitzero"`
		}{limit(-1)},
		"the string option": &struct {
			Level   level       `json:",string"`
			Pointer *level      `json:",string"`
			Number  json.Number `json:",string"`
		}{1, new(level(1)), "3"},
	} {
		var w writer
		var want, got object
		w.write(value)
		plain, err := json.Marshal(value)
		if err := errors.Join(err, w.err, json.Unmarshal(plain, &want), json.Unmarshal(w.text, &got)); err != nil {
			t.Fatal(name, err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestWriterLeavesOutANilPointerInAnInterface(t *testing.T) {
	var w writer
	w.write(struct {
		Any    any                        `json:",omitzero"`
		Zeroer interface{ IsZero() bool } `json:",omitzero"`
	}{(*limit)(nil), (*limit)(nil)})
	if w.err != nil || string(w.text) != "{}" {
		t.Errorf("got %s, %v; want {}", w.text, w.err)
	}
}

func TestATypeAroundAnUnstructuredKeepsItsLabels(t *testing.T) {
	type wrapper struct{ unstructured.Unstructured }
	labelled := func(labels any) *wrapper {
		return &wrapper{unstructured.Unstructured{Object: object{"metadata": object{"labels": labels}}}}
	}
	if got, err := givenMetadata(labelled(map[string]string{"a": "b"})); err != nil || got.Labels["a"] != "b" {
		t.Errorf("got %v, %v; want the label a=b", got.Labels, err)
	}
	if _, err := givenMetadata(labelled(object{"a": "b", "version": 2})); err == nil {
		t.Error("a label that is no string was accepted")
	}
}

func TestWriterRefusesWhatIsNoJSON(t *testing.T) {
	loop, knot, list := &recursive{}, object{}, []any{nil}
	loop.Next, knot["a"], knot["b"], list[0] = loop, knot, knot, list
	for want, values := range map[string][]any{"contains itself": {loop, knot, list}, "unsupported": {object{"a": math.NaN()}, []func(){nil}}} {
		for _, value := range values {
			var w writer
			if w.write(value); w.err == nil || !strings.Contains(w.err.Error(), want) {
				t.Errorf("a %T gives the error %v, want one with %q", value, w.err, want)
			}
		}
	}
}

// The server reads an apply as YAML.
func TestEveryBuiltInKindReadsBackAsItWas(t *testing.T) {
	fill := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), scheme.Codecs).NumElements(1, 1).NilChance(.5).Funcs(
		func(raw *runtime.RawExtension, _ randfill.Continue) { raw.Raw = []byte(`{"a":[1,null]}`) },
	)
	types, checked := scheme.Scheme.AllKnownTypes(), 0
	for _, kind := range slices.SortedFunc(maps.Keys(types), func(a, b schema.GroupVersionKind) int { return strings.Compare(a.String(), b.String()) }) {
		obj, ok := reflect.TypeAssert[kube.Object](reflect.New(types[kind]))
		if !ok || !kube.BuiltIn(obj) {
			continue
		}
		fill.Fill(obj)
		obj.SetManagedFields(nil)
		text, err := appendSetFields(nil, obj, kind)
		if err == nil {
			text, err = yaml.YAMLToJSON(text)
		}
		plain, errPlain := json.Marshal(obj)
		if err != nil || errPlain != nil {
			t.Fatal(kind, err, errPlain)
		}
		got, want := emptyLike(obj), emptyLike(obj)
		if err, errPlain := json.Unmarshal(text, got), json.Unmarshal(plain, want); err != nil || errPlain != nil {
			t.Fatal(kind, err, errPlain)
		}
		if checked++; !equality.Semantic.DeepEqual(want, got) {
			t.Errorf("%s (-want +got):\n%s", kind, cmp.Diff(want, got))
		}
	}
	if checked < 100 {
		t.Errorf("only %d kinds were checked", checked)
	}
}

func FuzzWriterText(f *testing.F) {
	for _, seed := range []string{"", "a\n\t\"\\/", "del\x7f", "next \u0085 line \u2028", "\ufeff\uffff", "😀", "\xff\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var w writer
		w.write([]string{text})
		var asJSON, asYAML []string
		errJSON, errYAML := json.Unmarshal(w.text, &asJSON), yaml.Unmarshal(w.text, &asYAML)
		if want := []string{string([]rune(text))}; errJSON != nil || errYAML != nil || !slices.Equal(asJSON, want) || !slices.Equal(asYAML, want) {
			t.Errorf("%s reads as %q (%v) in JSON and %q (%v) in YAML, want %q", w.text, asJSON, errJSON, asYAML, errYAML, want)
		}
	})
}
