package revision

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func raw(text string) *runtime.RawExtension { return &runtime.RawExtension{Raw: []byte(text)} }

func stored(data []byte) *v1alpha1.StoredRevision {
	return &v1alpha1.StoredRevision{ObjectMeta: metav1.ObjectMeta{Name: "shop-v3"}, Data: runtime.RawExtension{Raw: data}}
}

var (
	goldenTrait = render.Definition{
		Kind: render.TraitKind, Name: "scaler", Template: "patch: spec: replicas: parameter.replicas\n", HealthPolicy: "isHealth: true",
		CustomStatus: `message: context.appLabels.team`, AppliesToWorkloads: []string{"*.apps"}, ConflictsWith: []string{"hpa"},
	}
	golden = Content{
		Application: "shop", Revision: "shop-v3", Number: 3, Binding: "staging", Namespace: "stage",
		Labels: map[string]string{"team": "café"}, Annotations: map[string]string{"note": "<b>"},
		Spec: v1alpha1.ApplicationSpec{ServiceAccountName: "deployer", BindingsOnly: true, RevisionHistoryLimit: 4, Components: []v1alpha1.Component{{
			Name: "web", Type: "chart@v2", InstanceName: "www", DependsOn: []string{"db"}, Properties: raw(`{"big":9007199254740993,"none":null}`),
			Traits: []v1alpha1.Trait{{Type: "scaler", Properties: raw(`{"replicas":2}`)}},
		}}},
		Definitions: map[render.Kind]map[string]render.Definition{
			render.TraitKind: {"scaler": goldenTrait},
			render.ComponentKind: {"chart@v2": {Kind: render.ComponentKind, Namespace: "team", Name: "chart", Helm: &v1alpha1.Helm{
				Repository: "oci://charts.example", Chart: "web", Version: "1.2.3", SecretRef: &v1alpha1.Reference{Name: "pull"},
			}}},
		},
	}
)

// The files are what a release stored. They are never regenerated: a new format gets new ones beside them.
func TestFormat1OpensAndKeepsItsDigests(t *testing.T) {
	pinnedFormat(t, "testdata/format1-content.json", golden, "1-709e6f1139b8e4ae2488e6303ebb599f1445d481")
	pinnedFormat(t, "testdata/format1-version.json", Version{goldenTrait, "1.2.0"}, "1-7e81ee1ed16a3500259339df2825ebd49e7c4339")
}

func pinnedFormat[T payload[T]](t *testing.T, path string, want T, wantDigest string) {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	again, err := seal(want)
	if err != nil {
		t.Fatal(err)
	}
	for _, data := range [][]byte{data, again} {
		got, err := unseal[T](stored(data))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", path, err, diff)
		}
	}
	if got, _, _ := want.digest(); got != wantDigest {
		t.Errorf("%s has the digest %s, want %s", path, got, wantDigest)
	}
}

func TestWhatCannotBeOpenedSaysWhy(t *testing.T) {
	pack := func(plain []byte) string {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(plain)
		_ = w.Close()
		data, _ := json.Marshal(envelope{1, packed.Bytes()})
		return string(data)
	}
	for data, want := range map[string]string{
		`{"format":2,"gzip":{"chunks":[]}}`: "is in format 2, and this release of Trimtab reads up to 1: upgrade it",
		`{"spec":{}}`:                       "names no format",
		`{"format":1,"gzip":"AAAA"}`:        "is damaged",
		``:                                  "is damaged",
		pack([]byte(`[]`)):                  "is damaged",
		pack(make([]byte, maxPlain+1)):      "more than 8 MiB",
	} {
		if _, err := Open(stored([]byte(data))); reasonOf(err) != Unreadable || !strings.Contains(err.Error(), want) {
			t.Errorf("opening %.40q: got %v, want %q", data, err, want)
		}
	}
}

func TestTooLargeIsRefused(t *testing.T) {
	noise := make([]byte, 800<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for want, text := range map[string]string{"compressed": hex.EncodeToString(noise), "as JSON": strings.Repeat("a", maxPlain)} {
		if _, err := seal(Version{Name: text}); reasonOf(err) != TooLarge || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s and %q", err, TooLarge, want)
		}
	}
}

func TestNamesFitAndStayApart(t *testing.T) {
	if got := Name("shop", 3); got != "shop-v3" {
		t.Errorf("got %s, want shop-v3", got)
	}
	seen := map[string]bool{}
	owners := []string{"a", "a-v1", strings.Repeat("a", 60), strings.Repeat("a", 253), strings.Repeat("a", 252), strings.Repeat("a.", 100) + "a", "b" + strings.Repeat("a.", 100) + "a"}
	for _, owner := range owners {
		for kind := range infixes {
			for _, number := range []int64{1, 10, 1 << 40} {
				of := series{kind, &metav1.ObjectMeta{Name: owner}}
				name := of.name(number)
				faults := append(validation.IsDNS1123Subdomain(name), validation.IsValidLabelValue(name)...)
				faults = append(faults, validation.IsValidLabelValue(of.labels()[labelOwner])...)
				if len(faults) > 0 || seen[name] || of.number(name) != number {
					t.Errorf("%s: faults %v, seen %t, number %d of %d", name, faults, seen[name], of.number(name), number)
				}
				seen[name] = true
			}
		}
	}
	for _, name := range []string{"", "shop", "shop-v0", "shop-v03", "shop-v-1", "blog-v1", "shop-v99999999999999999999"} {
		if number, ok := Number("shop", name); ok {
			t.Errorf("%q passes for revision %d", name, number)
		}
	}
}

func TestOnlyWhatRendersChangesTheDigest(t *testing.T) {
	digest := func(template, properties string, annotations map[string]string) string {
		app := &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Name: "shop", Annotations: annotations}}
		app.Spec.Components = []v1alpha1.Component{{Name: "web", Type: "t", Properties: raw(properties)}}
		content, err := Freeze(app, func(render.Kind, string) (render.Definition, error) {
			return render.Definition{Template: template}, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		sum, _, _ := content.digest()
		return sum
	}
	const reads, properties = "x: context.appAnnotations", `{"a":9007199254740993,"b":2}`
	note, applied := map[string]string{"note": "x"}, map[string]string{"kubectl.kubernetes.io/last-applied-configuration": "x"}
	for what, c := range map[string]struct {
		a, b string
		same bool
	}{
		"the order of keys":           {digest("", properties, nil), digest("", `{"b": 2, "a": 9007199254740993}`, nil), true},
		"a last digit":                {digest("", properties, nil), digest("", `{"a":9007199254740992,"b":2}`, nil), false},
		"a template":                  {digest("", properties, nil), digest(reads, properties, nil), false},
		"an annotation that's unread": {digest("", properties, nil), digest("", properties, note), true},
		"an annotation that's read":   {digest(reads, properties, nil), digest(reads, properties, note), false},
		"bookkeeping":                 {digest(reads, properties, nil), digest(reads, properties, applied), true},
	} {
		if (c.a == c.b) != c.same {
			t.Errorf("%s: same is %t, want %t", what, c.a == c.b, c.same)
		}
	}
}

func TestACopyLeadsToNoOtherTenant(t *testing.T) {
	content := Content{Definitions: map[render.Kind]map[string]render.Definition{render.ComponentKind: {
		"built-in": {}, "shared": {Namespace: "system"}, "foreign": {Namespace: "other"},
	}}}
	want := map[string]render.Definition{"built-in": {}, "shared": {Namespace: "system"}, "foreign": {Namespace: "here"}}
	if diff := cmp.Diff(want, content.confine("here", "system").Definitions[render.ComponentKind]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRecentIsBoundedByBytes(t *testing.T) {
	r := &recent{room: 3 * (1000 + 2048)}
	for _, n := range []int{0, 1, 2, 2, 2, 3} {
		r.put(&opened{entry: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(n)}}, size: 1000})
	}
	for n, want := range []bool{false, true, true, true} {
		if got := r.get("", fmt.Sprint(n)) != nil; got != want {
			t.Errorf("holds %d: %t, want %t", n, got, want)
		}
	}
}

func TestOnlyADeletedRevisionIsDropped(t *testing.T) {
	named := func(uid types.UID) entry {
		return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "shop-v1", UID: uid}}
	}
	r := &recent{room: recentBytes}
	r.put(&opened{entry: named("new")})
	r.dropDeleted(nil, named("new"))
	r.dropDeleted(named("old"), nil)
	if r.get("shop", "shop-v1") == nil {
		t.Fatal("it went with an earlier revision of its name")
	}
	if r.dropDeleted(named("new"), nil); r.items.Size() != 0 {
		t.Errorf("%d bytes are still held", r.items.Size())
	}
}
