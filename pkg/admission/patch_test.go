package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4" // the one that the API server applies patches with
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/randfill"

	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

func editing[T reconciler.Object](edit func(T), opts ...Option) built {
	return build(Mutate(func(_ context.Context, obj T) error {
		edit(obj)
		return nil
	}, opts...))
}

func (b built) patch(t *testing.T, object string) string {
	t.Helper()
	resp, err := b.review(t, creating(object))
	if err != nil {
		t.Fatal(err)
	}
	return string(resp.Patch)
}

// patched applies the handler's patch to object, and decodes the result into out.
func (b built) patched(t *testing.T, object []byte, out any) {
	t.Helper()
	if text := b.patch(t, string(object)); text != "" {
		patch, err := jsonpatch.DecodePatch([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		result, err := patch.Apply(object)
		if err != nil {
			t.Fatalf("applying %s to %s: %v", text, object, err)
		}
		object = result
	}
	if err := kjson.Unmarshal(object, out); err != nil {
		t.Fatal(err)
	}
}

func TestPatch(t *testing.T) {
	label := editing(func(p *corev1.Pod) { metav1.SetMetaDataLabel(&p.ObjectMeta, "a/b~c", "v") })
	const twoContainers = `{"spec":{"containers":[{"name":"a","image":"x","future":1},{"name":"b","future":2}]}}`
	for name, tc := range map[string]struct {
		built
		object, want string
	}{
		"no change":     {editing(func(*corev1.Pod) {}), twoContainers, ""},
		"no metadata":   {label, `{}`, `[{"op":"add","path":"/metadata","value":{"labels":{"a/b~c":"v"}}}]`},
		"no labels":     {label, `{"metadata":{},"future":1}`, `[{"op":"add","path":"/metadata/labels","value":{"a/b~c":"v"}}]`},
		"null labels":   {label, `{"metadata":{"labels":null}}`, `[{"op":"add","path":"/metadata/labels","value":{"a/b~c":"v"}}]`},
		"empty labels":  {label, `{"metadata":{"labels":{}}}`, `[{"op":"add","path":"/metadata/labels/a~1b~0c","value":"v"}]`},
		"already there": {label, `{"metadata":{"labels":{"a/b~c":"v"}}}`, ""},
		"a quantity keeps its spelling": {
			editing(func(p *corev1.Pod) { p.Spec.NodeName = "" }), `{"spec":{"nodeName":"n","overhead":{"cpu":"0.5"}}}`,
			`[{"op":"remove","path":"/spec/nodeName"}]`,
		},
		"a large number": {
			editing(func(p *corev1.Pod) { p.Generation++ }), `{"metadata":{"generation":9007199254740992}}`,
			`[{"op":"replace","path":"/metadata/generation","value":9007199254740993}]`,
		},
		"a sidecar in front": {
			editing(func(p *corev1.Pod) {
				p.Spec.Containers[1].Image = "y"
				p.Spec.Containers = slices.Insert(p.Spec.Containers, 0, corev1.Container{Name: "s"})
			}), twoContainers,
			`[{"op":"add","path":"/spec/containers/0","value":{"name":"s","resources":{}}},{"op":"add","path":"/spec/containers/2/image","value":"y"}]`,
		},
		"a reordering": {
			editing(func(p *corev1.Pod) { slices.Reverse(p.Spec.Containers) }), twoContainers,
			`[{"op":"move","from":"/spec/containers/1","path":"/spec/containers/0"}]`,
		},
		"a renaming": {
			editing(func(p *corev1.Pod) { p.Spec.Containers[0].Name = "c" }), twoContainers,
			`[{"op":"replace","path":"/spec/containers/0/name","value":"c"}]`,
		},
		"a replacement inherits nothing": {
			editing(func(p *corev1.Pod) { p.Spec.Containers[0] = corev1.Container{Name: "c"} }), twoContainers,
			`[{"op":"remove","path":"/spec/containers/0"},{"op":"add","path":"/spec/containers/0","value":{"name":"c","resources":{}}}]`,
		},
		"an unnamed element is edited and shifted": {
			editing(func(p *corev1.Pod) {
				p.Spec.Tolerations[0].Value = "w"
				p.Spec.Tolerations = slices.Insert(p.Spec.Tolerations, 0, corev1.Toleration{Operator: "Equal"})
			}), `{"spec":{"tolerations":[{"key":"k","operator":"Equal","future":1}]}}`,
			`[{"op":"add","path":"/spec/tolerations/0","value":{"operator":"Equal"}},{"op":"add","path":"/spec/tolerations/1/value","value":"w"}]`,
		},
		"metadata only": {
			editing(func(m *metav1.PartialObjectMetadata) { m.Name = "n" }, Kind(widgetKind)), `{"metadata":{},"spec":{"size":1}}`,
			`[{"op":"add","path":"/metadata/name","value":"n"}]`,
		},
		"unstructured null and false": {
			editing(func(u *unstructured.Unstructured) { u.Object["a"], u.Object["b"] = nil, false }, Kind(widgetKind)), `{"kind":"Widget","a":1}`,
			`[{"op":"replace","path":"/a","value":null},{"op":"add","path":"/b","value":false}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := tc.patch(t, tc.object); got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
		})
	}
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Each edit is made twice: by a typed handler, and directly on the JSON, unknown fields and all. The two must agree.
func TestPatchEqualsTheSameEditOfTheJSON(t *testing.T) {
	type object = map[string]any
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		containers, metadata := []any{}, object{"future": "m"}
		for i := range 1 + random.IntN(5) {
			containers = append(containers, object{"name": fmt.Sprint("c", i), "image": fmt.Sprint("i", i), "future": fmt.Sprint("f", i)})
		}
		spec := object{"containers": containers, "future": object{"deep": []any{"x"}}}
		want := object{"metadata": metadata, "spec": spec}
		original := encode(t, want)

		var edits []func(*corev1.Pod)
		for step := range random.IntN(6) {
			i, j, text := random.IntN(len(containers)), random.IntN(len(containers)), fmt.Sprint("a/~", step)
			switch random.IntN(5) {
			case 0:
				labels, _ := metadata["labels"].(object)
				if labels == nil {
					labels = object{}
				}
				labels[text], metadata["labels"] = "v", labels
				edits = append(edits, func(p *corev1.Pod) { metav1.SetMetaDataLabel(&p.ObjectMeta, text, "v") })
			case 1:
				containers = slices.Insert(containers, i, any(object{"name": text, "resources": object{}}))
				edits = append(edits, func(p *corev1.Pod) {
					p.Spec.Containers = slices.Insert(p.Spec.Containers, i, corev1.Container{Name: text})
				})
			case 2:
				if len(containers) > 1 {
					containers = slices.Delete(containers, i, i+1)
					edits = append(edits, func(p *corev1.Pod) { p.Spec.Containers = slices.Delete(p.Spec.Containers, i, i+1) })
				}
			case 3:
				containers[i], containers[j] = containers[j], containers[i]
				edits = append(edits, func(p *corev1.Pod) { c := p.Spec.Containers; c[i], c[j] = c[j], c[i] })
			case 4:
				containers[i].(object)["image"] = text
				edits = append(edits, func(p *corev1.Pod) { p.Spec.Containers[i].Image = text })
			}
		}
		spec["containers"] = containers

		var got object
		editing(func(p *corev1.Pod) {
			for _, edit := range edits {
				edit(p)
			}
		}).patched(t, original, &got)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("seed %d: (-want +got) %s", seed, diff)
		}
	}
}

func TestPatchTurnsAnyPodIntoAnyOther(t *testing.T) {
	for seed := range int64(100) {
		// Few distinct strings make elements that are alike, or the same.
		filler := randfill.NewWithSeed(seed).NilChance(.5).NumElements(0, 3).MaxDepth(7).Funcs(
			func(s *string, c randfill.Continue) { *s = []string{"", "a", "b/~"}[c.Intn(3)] },
			func(**metav1.FieldsV1, randfill.Continue) {},
		)
		var from, to, got corev1.Pod
		filler.Fill(&from.Spec)
		filler.Fill(&to.Spec)
		editing(func(p *corev1.Pod) { p.Spec = to.Spec }).patched(t, encode(t, from), &got)
		if diff := cmp.Diff(string(encode(t, to)), string(encode(t, got))); diff != "" {
			t.Fatalf("seed %d: (-want +got) %s", seed, diff)
		}
	}
}

func TestPatchOfALongListThatAllChanges(t *testing.T) {
	var from, got corev1.Pod
	for i := range 500 {
		from.Spec.Tolerations = append(from.Spec.Tolerations, corev1.Toleration{Key: fmt.Sprint(i)})
	}
	edit := func(p *corev1.Pod) {
		for i := range p.Spec.Tolerations {
			p.Spec.Tolerations[i].Value = "v"
		}
		p.Spec.Tolerations = append(p.Spec.Tolerations, corev1.Toleration{Key: "last"})
	}
	editing(edit).patched(t, encode(t, from), &got)
	edit(&from)
	if diff := cmp.Diff(from, got); diff != "" {
		t.Error("(-want +got)", diff)
	}
}
