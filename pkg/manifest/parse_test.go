package manifest

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

const (
	head   = "apiVersion: v1\nkind: Pod\n"
	sample = "# Café 🐟\n" + head + "metadata:\n  name: a\n  labels:\n  annotations:\n    note: |\n      naïve 🐟\n      two\nspec:\n  ports:\n  - 80\n  - name: b\n    port: null\n"
)

func mustParse(t *testing.T, text string) []Document {
	t.Helper()
	documents, err := Parse("f", []byte(text))
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return documents
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestEncodingsGiveTheSameDocument(t *testing.T) {
	want := mustParse(t, sample)
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	for name, text := range map[string]string{
		"CRLF":       crlf,
		"CR":         strings.ReplaceAll(sample, "\n", "\r"),
		"BOM":        "\ufeff" + sample,
		"PowerShell": inUTF16("\ufeff"+crlf, binary.LittleEndian),
		"UTF-16BE":   inUTF16("\ufeff"+sample, binary.BigEndian),
	} {
		if diff := cmp.Diff(want, mustParse(t, text), cmp.AllowUnexported(Document{}, position{}, children{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// The oracle is the pair of libraries that kubectl decodes with.
func TestValuesAreKubectls(t *testing.T) {
	values := strings.Fields(`yes No ON off y n "yes" 'on' yEs true ~ null Null 0777 0o17 0x1F 0b11 08 1_000 +1 -0 1.0 1.10 1e3 .5 1e400
		9223372036854775807 18446744073709551615 12:30 2001-01-02 2001-01-02T03:04:05Z = << [] {} {1:a}`)
	values = append(values, "", "!!str 1", "!!int '1'", "!!float 1", "!!bool yes", "!!binary aGk=", "!custom 1", ">-\n  yes",
		"{on: 1, 2: 2, 1.5: 3, 0x10: 4}", "{a: 1, a: 2}", "[&a {b: 1}, *a]", "{'<<': 1}",
		"[&a {p: 1, q: 1}, &b {q: 2, r: 2}, {p: 0, <<: [*a, *b], r: 3}]")
	for _, value := range values {
		text := head + "v: " + value + "\n"
		var want map[string]any
		data, err := yaml.YAMLToJSON([]byte(text))
		if err = errors.Join(err, kjson.Unmarshal(data, &want)); err != nil {
			t.Fatalf("%s: %v", value, err)
		}
		for _, form := range []string{text, string(data)} {
			if diff := cmp.Diff(want, mustParse(t, form)[0].Object); diff != "" {
				t.Errorf("%s (-want +got):\n%s", form, diff)
			}
		}
	}
}

func TestStreamsAndLists(t *testing.T) {
	const object = `{"apiVersion": "v1", "kind": "Pod", "s": "\ud83d\udc1f\/"}`
	const flow = "{apiVersion: v1, kind: Pod}"
	for text, want := range map[string]string{
		"":                   "",
		"# only\n---\n---\n": "",
		"---\n" + head + "---\n# none\n--- # next\n" + head + "...\n": "Pod:2 Pod:7",
		head + "---\n\ufeff" + head:                                   "Pod:1 Pod:4",
		object + object + "\n\n\t" + object:                           "Pod:1 Pod:1 Pod:3",
		"[\n" + object + ",\n" + object + "]":                         "Pod:2 Pod:3",
		flow + "\n---\n" + flow:                                       "Pod:1 Pod:3",
		"apiVersion: v1\nkind: List\nitems:\n- " + flow + "\n- {apiVersion: v1, kind: List, items: [" + flow + "]}": "Pod:4 Pod:5",
		"apiVersion: v1\nkind: PodList\nitems:\n- metadata: {}":                                                     "Pod:4",
		"apiVersion: v1\nkind: List\nitems:":                                                                        "",
		"apiVersion: a/v1\nkind: AllowList":                                                                         "AllowList:1",
	} {
		var got []string
		for _, d := range mustParse(t, text) {
			got = append(got, fmt.Sprintf("%s:%d", d.Unstructured().GetKind(), d.Line))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("Parse(%q) = %v, want %s", text, got, want)
		}
	}
}

func TestALargeListReadsLikeASmallOne(t *testing.T) {
	const n = largeList / 4
	for name, form := range map[string][3]string{
		"kubectl's YAML": {"apiVersion: v1\nitems:\n", "- a: |\n    - text\n\n# note\n  b: [1]\n", "kind: PodList\n"},
		"indented":       {"apiVersion: v1\nkind: PodList\nitems:\n", "  - a:\n    - 1\n\n\n    b: 2\n", ""},
		"JSON":           {"{\"apiVersion\": \"v1\",\n\"items\": [\n", "{\"a\": 1,\n\n\n\n\"b\": 2},\n", "{}], \"kind\": \"PodList\"}"},
	} {
		small, large := mustParse(t, form[0]+form[1]+form[2]), mustParse(t, form[0]+strings.Repeat(form[1], n)+form[2])
		if _, items := (piece{text: []byte(form[0] + form[1] + form[2]), json: name == "JSON"}).cutItems(); len(items) != len(small) {
			t.Errorf("%s: cut into %d items, want %d", name, len(items), len(small))
		}
		last, shift := large[n-1], 5*(n-1)
		if len(large) != len(small)+n-1 || !cmp.Equal(small[0].Object, last.Object) || last.Line != small[0].Line+shift || last.LineOf("b") != small[0].LineOf("b")+shift {
			t.Errorf("%s: %d objects; the last is %v on line %d", name, len(large), last.Object, last.Line)
		}
	}
}

func TestLineOf(t *testing.T) {
	const asJSON = "{\"apiVersion\": \"v1\", \"kind\": \"Pod\",\n\"a\":\n[\n1,\n{\n\"b\": null}]}"
	for _, tc := range []struct {
		text, path string
		want       int
	}{
		{sample, "", 2},
		{sample, "metadata labels", 6},
		{sample, "spec ports 0", 13},
		{sample, "spec ports 1 port", 15},
		{sample, "spec ports 7 port", 12},
		{asJSON, "a", 2},
		{asJSON, "a 0", 4},
		{asJSON, "a 1 b", 6},
		{head + "a: &a\n  x: 1\nb:\n  <<: *a\n", "b x", 4},
	} {
		if got := mustParse(t, tc.text)[0].LineOf(strings.Fields(tc.path)...); got != tc.want {
			t.Errorf("LineOf(%s) = %d, want %d", tc.path, got, tc.want)
		}
	}
}

func TestDuplicatesAreRecorded(t *testing.T) {
	for _, text := range []string{
		head + "a:\n- k: 1\n  k: 2\n",
		"{\"apiVersion\": \"v1\",\n\"kind\": \"Pod\",\n\"a\": [{\n\"k\": 1,\n\"k\": 2}]}",
	} {
		if diff := cmp.Diff([]Duplicate{{Key: "k", Line: 5, Previous: 4}}, mustParse(t, text)[0].Duplicates); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	laughs := head + "a0: &a0 [x, x]\n"
	for i := range 60 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, tc := range []struct{ text, at, cause string }{
		{head + "a:\n\tb: 1\n", "f:4:", "not tabs"},
		{head + "---\n" + head + "a:\n  b:\n    c: 1\n   d: 2\ne: 3\n", "f:6:", "did not find expected key"},
		{"```yaml\n" + head + "```\n", "f:1:", "code fence"},
		{"apiVersion:\u00a0v1\nkind: Pod\n", "f:2:", "no-break spaces"},
		{"// note\n{\n  \"a\": 1\n}", "f:3:", "JSON has no comments"},
		{head + "a: *gone\nb: 1\n", "f:1:", "unknown anchor"},
		{head + "a: {{ .Values.a }}\n", "f:3:", "render it first"},
		{head + "a: caf\xe9\n", "f:3:", "not UTF-8"},
		{head + "a: \x1b[2J\n", "f:1:", "control characters"},
		{head + "a: .inf\n", "f:3:", "quote it"},
		{head + "a: !!int x\n", "f:3:", "not a valid !!int"},
		{head + "~: 1\n", "f:3:", "a key is null"},
		{head + "<<: 1\n", "f:3:", "<< merges a map"},
		{head + "---\nprose\n", "f:4:", "found text"},
		{"\nkind: Pod\n", "f:2:", "apiVersion is missing"},
		{"apiVersion: v1\nkind: 3\n", "f:2:", "kind must be a string"},
		{"apiVersion: v1\nkind: List\nitems: {}\n", "f:3:", "items must be a list"},
		{"{\"a\": 1,\n\"b\": 2\n\"c\": 3}", "f:3:", "invalid JSON"},
		{"{\"a\": [\n1,\n", "f:2:", "ends in the middle"},
		{laughs, "f:17:", "aliases expand past the limit"},
		{head + "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 17) + "]", "f:4:", "aliases expand past the limit"},
		{head + "a: &a [*a]\n", "f:3:", "contains itself"},
		{head + "a: " + strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth), "f:3:", "nested deeper"},
		{strings.Repeat("[", 300) + strings.Repeat("]", 300), "f:1:", "nested deeper"},
		{strings.Repeat("[", 100_000), "f:1:", "exceeded max depth"},
		{head + "a: [" + strings.Repeat("1,", maxValues) + "]", "f:1:", "keys and values in one document"},
		{strings.Repeat("a: 1\n---\n", maxFileValues/2), "f: ", "keys and values a file"},
		{head + "---\n" + head + "a: .nan\n", "f:6:", "quote it"},
		{strings.Repeat("#", MaxFileBytes+1), "f: ", "limit of 16 MiB"},
	} {
		_, err := Parse("f", []byte(tc.text))
		if err == nil || !strings.HasPrefix(err.Error(), tc.at) || !strings.Contains(err.Error(), tc.cause) {
			t.Errorf("Parse(%.80q) = %v, want %s ... %s", tc.text, err, tc.at, tc.cause)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		sample, inUTF16(sample, binary.BigEndian), head + "a: &a {b: [1.5, on]}\nc: {<<: *a}\n",
		`{"apiVersion": "v1", "kind": "PodList", "items": [{"a": 1e3}]} []`, `{"a": [}`, "a: &a [*a]",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		documents, err := Parse("f", data)
		if located, ok := errors.AsType[*Error](err); err != nil && (!ok || located.File != "f") {
			t.Fatalf("the error has no place: %v", err)
		}
		for _, d := range documents {
			// DeepCopy panics on a value that is not unstructured content.
			encoded, err := json.Marshal(d.Unstructured().DeepCopy().Object)
			if err != nil || d.LineOf("kind") < 1 {
				t.Fatalf("line %d, error %v", d.LineOf("kind"), err)
			}
			again := mustParse(t, string(encoded))
			if len(again) != 1 {
				t.Fatalf("%s reads back as %d documents", encoded, len(again))
			}
			// As JSON, since 1.0 is written as 1.
			var want, got any
			reencoded, err := json.Marshal(again[0].Object)
			if err := errors.Join(err, json.Unmarshal(encoded, &want), json.Unmarshal(reencoded, &got)); err != nil || !cmp.Equal(want, got) {
				t.Fatalf("%s reads back as %s (%v)", encoded, reencoded, err)
			}
		}
	})
}
