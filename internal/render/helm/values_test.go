package helm

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// instance keeps what a controller would: the generated values, and the objects that were last applied.
type instance struct {
	*testing.T
	generated map[string]string
	live      []render.Object
}

func newInstance(t *testing.T) *instance { return &instance{T: t, generated: map[string]string{}} }

func secret(lines ...string) files {
	return files{"templates/s.yaml": object("v1", "Secret", "s") + "data:\n  " + strings.Join(lines, "\n  ") + "\n"}
}

// apply renders a chart, and returns the decoded data of its objects.
func (in *instance) apply(f files) map[string]string {
	in.Helper()
	r := request(f, "", v1alpha1.Helm{})
	r.Release = &render.Release{Revision: 1, Generated: in.generated}
	chart := must(Render(r))(in.T)
	for chart.Incomplete {
		for _, l := range chart.Lookups {
			answer := render.Answer{Lookup: l}
			for _, o := range in.live {
				if render.LookupOf(o.Manifest, r.Context.Namespace) == l {
					answer.Object = must(json.Marshal(o.Manifest))(in.T)
				}
			}
			r.Release.Answers = append(r.Release.Answers, answer)
		}
		chart = must(Render(r))(in.T)
	}
	maps.Copy(in.generated, chart.Generated)
	if again := must(Render(r))(in.T); again.Incomplete || len(again.Generated) > 0 {
		in.Errorf("the next render asks for %v, and generates %d more values", again.Lookups, len(again.Generated))
	}
	in.live = chart.Objects
	all := map[string]string{}
	for _, o := range chart.Objects {
		data, _, _ := unstructured.NestedStringMap(o.Manifest.Object, "data")
		for key, value := range data {
			if all[key] = value; o.Manifest.GetKind() == "Secret" {
				all[key] = decode(value)
			}
		}
	}
	return all
}

func TestGeneratedValuesStay(t *testing.T) {
	var lines []string
	calls := []string{
		"randAlphaNum 12", "randAlpha 7", "randAscii 20", "randNumeric 9", "randBytes 16", "uuidv4", "randInt 0 999999999 | toString", `shuffle "abcdefghijklmnop"`,
		"randAlphaNum 16 | sha256sum", `htpasswd "a" "b"`, `encryptAES "a" "b"`, `genPrivateKey "ecdsa"`, `(genCAWithKey "ca" 1 (genPrivateKey "ecdsa")).Cert`,
		"now | toString", `date "15:04:05.000000000" ""`,
	}
	for i, call := range calls {
		lines = append(lines, fmt.Sprintf("k%d: {{ %s | b64enc }}", i, call))
	}
	in := newInstance(t)
	first, other := in.apply(secret(lines...)), newInstance(t).apply(secret(lines...))
	in.live = nil
	second := in.apply(secret(lines...))
	for i, call := range calls {
		if key := fmt.Sprint("k", i); first[key] == "" || first[key] != second[key] || first[key] == other[key] {
			t.Errorf("%s gave %q, then %q, and to another instance %q", call, first[key], second[key], other[key])
		}
	}
}

func TestAValueBelongsToItsField(t *testing.T) {
	in := newInstance(t)
	before := in.apply(secret(
		"plain: {{ randAlphaNum 10 | b64enc }}", "hashed: {{ randAlphaNum 10 | sha256sum | b64enc }}",
		`url: {{ printf "db://%s@old" (randAlphaNum 10) | b64enc }}`,
	))
	in.live = nil
	moved := secret(
		"new: {{ randAlphaNum 10 | b64enc }}", `url: {{ printf "db://%s@new" (randAlphaNum 10) | b64enc }}`,
		"hashed: {{ randAlphaNum 10 | sha256sum | b64enc }}", "plain: {{ randAscii 32 | b64enc }}",
	)
	after := in.apply(files{"templates/moved.yaml": moved["templates/s.yaml"]})
	if after["plain"] != before["plain"] || after["hashed"] != before["hashed"] || after["url"] != strings.Replace(before["url"], "@old", "@new", 1) {
		t.Errorf("got %v, and after the upgrade %v", before, after)
	}
	if strings.Contains(fmt.Sprint(before), after["new"]) {
		t.Errorf("the new field repeats a value of %v: %s", before, after["new"])
	}
}

func TestALiveValueIsKept(t *testing.T) {
	in := newInstance(t)
	in.apply(secret(`a: {{ b64enc "by hand" }}`, `b: {{ b64enc "user:by Helm" }}`))
	got := in.apply(files{
		"templates/s.yaml": object("v1", "Secret", "s") + `{{ $a := randAlphaNum 10 }}stringData: {a: {{ $a }}, b: "user:{{ uuidv4 }}"}` + "\n---\n" + configMap("copy", "{{ $a }}"),
	})
	if b := in.live[0].Manifest.Object["stringData"].(map[string]any)["b"]; got["v"] != "by hand" || b != "user:by Helm" {
		t.Errorf("got %q and %q, want the live values", got["v"], b)
	}
}

func TestAChecksumIsOfWhatIsApplied(t *testing.T) {
	got := newInstance(t).apply(files{
		"templates/a.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {key: {{ randAlpha 10 | quote }}}}`,
		"templates/b.yaml": configMap("b", `{{ include (print .Template.BasePath "/a.yaml") . | sha256sum }}`),
	})
	text := fmt.Appendf(nil, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {key: %q}}`, got["key"])
	if want := fmt.Sprintf("%x", sha256.Sum256(text)); got["v"] != want {
		t.Errorf("got the checksum %s, want %s", got["v"], want)
	}
}

func TestCertificates(t *testing.T) {
	chart := func(host string) files {
		return secret(`{{- $ca := genCAWithKey "ca" 1 (genPrivateKey "ecdsa") }}{{ $c := genSignedCertWithKey "web" nil (list "`+host+`") 1 $ca (genPrivateKey "ecdsa") }}`,
			"ca: {{ b64enc $ca.Cert }}", "cert: {{ b64enc $c.Cert }}", "key: {{ b64enc $c.Key }}")
	}
	verify := func(got map[string]string, host string) {
		t.Helper()
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(got["ca"]))
		block, _ := pem.Decode([]byte(got["cert"]))
		must(must(x509.ParseCertificate(block.Bytes))(t).Verify(x509.VerifyOptions{Roots: roots, DNSName: host}))(t)
	}
	in := newInstance(t)
	first := in.apply(chart("a.test"))
	verify(first, "a.test")
	renamed := in.apply(chart("b.test"))
	if verify(renamed, "b.test"); renamed["ca"] != first["ca"] {
		t.Error("a new name replaced the authority")
	}
	// As when Helm installed it: only the objects are known, and they lack the authority's key.
	clear(in.generated)
	if got := in.apply(chart("b.test")); !maps.Equal(got, renamed) {
		t.Error("the live certificates were replaced")
	}
	verify(in.apply(chart("c.test")), "c.test")
}

func TestALookedUpSecretIsNotQuoted(t *testing.T) {
	r := request(one(`{{ fail (print "weak: " ((lookup "v1" "Secret" "a" "b").data.key | b64dec)) }}`), "", v1alpha1.Helm{})
	r.Release = &render.Release{Revision: 1}
	chart := must(Render(r))(t)
	r.Release.Answers = []render.Answer{{Lookup: chart.Lookups[0], Object: []byte(`{"data": {"key": "aHVudGVyMg=="}}`)}}
	if _, err := Render(r); err == nil || !strings.Contains(err.Error(), "weak: [value]") {
		t.Errorf("got %v, want the value blanked", err)
	}
}
