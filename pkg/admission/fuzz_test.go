package admission

import (
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// FuzzMutation checks that the patch for any request's object applies to it, does what the handler did, and keeps a
// field that the Go type does not know.
func FuzzMutation(f *testing.F) {
	for _, object := range []string{
		`{}`, `{"metadata": null, "spec": {"containers": null}}`, `{"spec": {"containers": 1}}`, `{"future": [1]}`,
		`{"metadata": {"labels": {"a/b~c": "old"}}, "future": {"a": 1}, "spec": {"containers": [{"name": "a", "future": 1}, {"name": "b"}, {"name": "a"}]}}`,
	} {
		f.Add(object, "a/b~c", uint8(0))
		f.Add(object, "b", uint8(1))
	}
	f.Fuzz(func(t *testing.T, object, name string, place uint8) {
		edit := func(pod *corev1.Pod) {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, name, "new")
			all := pod.Spec.Containers
			if len(all) > 0 {
				i := int(place) % len(all)
				all[0], all[i] = all[i], all[0]
				all[0].Image = name
			}
			pod.Spec.Containers = slices.Concat(all, []corev1.Container{{Name: name}})
		}
		// The API server sends only what it has encoded itself: valid UTF-8, and no key twice.
		var sent, after map[string]any
		if kjson.Unmarshal([]byte(object), &sent) != nil || sent == nil || name == "" || !utf8.ValidString(name) {
			return
		}
		body := encode(t, sent)
		var want, got corev1.Pod
		if kjson.Unmarshal(body, &want) != nil {
			if resp, err := editing(edit).review(t, creating(string(body))); err == nil && resp.Allowed {
				t.Fatalf("%s is not a Pod, and was admitted", body)
			}
			return
		}
		edit(&want)
		editing(edit).patched(t, body, &got)
		if !equality.Semantic.DeepEqual(want, got) {
			t.Fatalf("%s became %s, want %s", body, encode(t, got), encode(t, want))
		}
		editing(edit).patched(t, body, &after)
		if diff := cmp.Diff(encode(t, sent["future"]), encode(t, after["future"])); diff != "" {
			t.Fatalf("the unknown field (-want +got):\n%s", diff)
		}
	})
}
