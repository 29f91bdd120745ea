package apply

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

type custom struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Required string               `json:"required"`
		Unset    struct{ N int }      `json:"unset,omitempty"`
		Meant    *struct{}            `json:"meant,omitempty"`
		Nil      []int                `json:"nil"`
		Raw      runtime.RawExtension `json:"raw"`
	} `json:"spec"`
}

func (c *custom) DeepCopyObject() runtime.Object { return c }

func TestOnlySetFieldsAreApplied(t *testing.T) {
	typed := &custom{}
	typed.Spec.Meant, typed.Spec.Raw.Raw = &struct{}{}, []byte(`{"a":null}`)
	core := corev1.SchemeGroupVersion.WithKind("Pod")
	for _, c := range []struct {
		obj  kube.Object
		kind schema.GroupVersionKind
		want string
	}{
		{&corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}, core, `{"spec":{"ports":[{"port":80}]}}`},
		{&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Ports: []corev1.ContainerPort{{}}, SecurityContext: &corev1.SecurityContext{Privileged: new(false), Capabilities: &corev1.Capabilities{}},
		}}}}, core, `{"spec":{"containers":[{"ports":[{"containerPort":0}],"securityContext":{"capabilities":{},"privileged":false}}]}}`},
		{&corev1.Secret{Data: map[string][]byte{"none": nil, "some": []byte("a")}}, core, `{"data":{"none":"","some":"YQ=="}}`},
		{typed, schema.GroupVersionKind{}, `{"spec":{"meant":{},"raw":{"a":null},"required":""}}`},
		{&unstructured.Unstructured{Object: object{"a": nil, "b": []any{object{"c": nil}}}}, core, `{"b":[{}]}`},
		{&unstructured.Unstructured{Object: object{"a": nil, "i": 1, "l": []string{"x"}}}, schema.GroupVersionKind{}, `{"a":null,"i":1,"l":["x"]}`},
	} {
		content, err := setFields(c.obj, c.kind)
		if got, _ := marshal(content); err != nil || got != c.want {
			t.Errorf("got %s, %v; want %s", got, err, c.want)
		}
	}
}

func TestWhatIsNotJSONIsRefused(t *testing.T) {
	knot := object{}
	knot["a"], knot["b"] = knot, knot
	for want, content := range map[string]object{"cycle": knot, "NaN": {"a": math.NaN()}, "func": {"a": []func(){nil}}} {
		content["metadata"] = object{}
		if _, err := build(scope, desiredOf(&unstructured.Unstructured{Object: content}), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

var scope = &ownership.Scope{
	Owner:      &ownership.Owner{Kind: schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Site"}, Namespace: "ns", Name: "o", UID: "uid"},
	Controller: "sites", Set: "main", Label: ownership.LabelPrefix + "sites",
}

func desiredOf(obj kube.Object) *Desired {
	kind, _ := kube.KindOf(obj)
	return &Desired{Ref: ownership.Ref{ID: ownership.ID{Kind: kind.GroupKind(), Namespace: "ns", Name: "x"}}, Version: kind, Object: obj}
}

// A digest that changed would have every child of every user applied again.
func TestDigestsStayAsTheyAreStored(t *testing.T) {
	for want, obj := range map[string]kube.Object{
		"C-VxXd_JqsK9sXQ2c6DSKHoP":            &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "x"}, Data: map[string]string{"a": "\t\r\\t<&>\u0085é"}},
		"I1AnmRgF8VPXcSE3lhzhIPmA":            &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "x"}, StringData: map[string]string{"b": "1", "a": "2"}},
		"uBzz9zr3f18jsixw5_8dkZj9.oEUAWsLR-M": &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "x"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}},
	} {
		if m, err := build(scope, desiredOf(obj), nil); err != nil || m.digest.String() != want {
			t.Errorf("%T: got %v, %v; want %s", obj, m.digest, err, want)
		}
	}
}

func TestAFightCostsFewWrites(t *testing.T) {
	var h History
	start, writes := time.Now(), 0
	for now := start; now.Sub(start) < time.Hour; now = now.Add(100 * time.Millisecond) {
		if h.drifted(now) == 0 {
			h.repaired(now, "field", "rival")
			writes++
		}
		if age := now.Sub(start); age == time.Minute && writes > 10 || age > 5*time.Second && h.drifted(now) == 0 {
			t.Fatalf("after %v there are %d writes, and the pause is %v", age, writes, h.pause)
		}
	}
	if writes > 70 || h.settling(h.last.Add(settlePeriod)) > 0 || h.drifted(h.last.Add(2*quietPeriod)) > 0 {
		t.Errorf("got %d writes in an hour, and then the history %+v", writes, h)
	}
}

// The server reads an apply as YAML.
func FuzzText(f *testing.F) {
	for _, seed := range []string{"", "a\n\t\"\\/", `\t\\b`, "del\x7f", "next \u0085 line \u2028", "\ufeff\uffff", "😀", "\xff\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		encoded, err := marshal(object{"a": []any{text}})
		var asJSON, asYAML struct{ A []string }
		errJSON, errYAML := json.Unmarshal([]byte(encoded), &asJSON), yaml.Unmarshal([]byte(encoded), &asYAML)
		if want := []string{string([]rune(text))}; err != nil || errJSON != nil || errYAML != nil || !slices.Equal(asJSON.A, want) || !slices.Equal(asYAML.A, want) {
			t.Errorf("%s reads as %q (%v) in JSON and %q (%v) in YAML, want %q", encoded, asJSON, errJSON, asYAML, errYAML, want)
		}
	})
}
