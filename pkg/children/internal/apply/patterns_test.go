package apply

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

func TestIgnoredPaths(t *testing.T) {
	parse := func(text string) (obj object) {
		raw, err := yaml.YAMLToJSON([]byte(text))
		if err != nil || kjson.Unmarshal(raw, &obj) != nil {
			t.Fatal(text, err)
		}
		return obj
	}
	const template = `{metadata: {annotations: {a.b/c: <1>}}, data: {tls.crt: <2>, key: <3>}, list: [{name: x, port: 1, v: <4>}, {name: z, port: 2, v: <5>}]}`
	with := func(live string) object {
		var pairs []string
		for _, n := range "12345" {
			value := "desired"
			if strings.ContainsRune(live, n) {
				value = "live"
			}
			pairs = append(pairs, "<"+string(n)+">", value)
		}
		return parse(strings.NewReplacer(pairs...).Replace(template))
	}
	for paths, kept := range map[string]string{
		"metadata.annotations[a.b/c]": "1", `.metadata.annotations["a.b/c"]`: "1", `metadata.annotations.a\.b/c`: "1", "/metadata/annotations/a.b~1c": "1",
		"data.tls.crt": "2", "stringData.key": "3", "data.*": "23", "data": "23", "data.key,\r\n list[0].v": "34",
		"list[*].v": "45", "list.v": "45", "list[name=z].v": "5", "list[name=z,port=2]": "5", "/list/1/v": "5", "list[name=none].v": "", "none.at.all": "",
	} {
		patterns, err := parsePatterns(paths, nil)
		desired := with("")
		got := desired
		for _, p := range patterns {
			got = p.Keep(got, with("12345"), nil, false)
		}
		if diff := cmp.Diff(with(kept), got) + cmp.Diff(with(""), desired); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", paths, err, diff)
		}
	}
	for _, bad := range []string{"a[", "a..b", "a[]", "metadata", "*"} {
		if _, err := parsePatterns(bad, nil); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
