package charts

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func TestARevisionGetsItsOwnArchive(t *testing.T) {
	old := bytes.Repeat([]byte("old"), partSize/2)
	d := render.Definition{Name: "d", ChartDigest: Digest(old), Helm: &v1alpha1.Helm{Version: "1.0.0", ConfigMap: &v1alpha1.KeyReference{Name: "c"}}}
	local := Local{ConfigMaps: []*corev1.ConfigMap{{ObjectMeta: metav1.ObjectMeta{Name: "c"}, BinaryData: map[string][]byte{"c": []byte("new")}}}}
	for i, part := range slices.Collect(slices.Chunk(old, partSize)) {
		if _, err := local.Get(t.Context(), d); !isFault(err) || !strings.Contains(err.Error(), "has changed") {
			t.Errorf("with %d parts of the copy got %v, want a refusal", i, err)
		}
		local.Secrets = append(local.Secrets, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: partName("d", d.ChartDigest, i)}, Data: map[string][]byte{partKey: part}})
	}
	for _, source := range []string{"edited", "deleted"} {
		if got, err := local.Get(t.Context(), d); err != nil || !bytes.Equal(got, old) {
			t.Errorf("with the ConfigMap %s got %d bytes and %v, want the copy", source, len(got), err)
		}
		local.ConfigMaps = nil
	}
	d.Helm = &v1alpha1.Helm{Repository: "https://charts.test", Chart: "c", Version: "1.0.0"}
	for _, failure := range []error{invalid("the version is withdrawn"), errors.New("the repository is down")} {
		got, err := resolve(d, sources{
			hosts:  settings.Allowed{Patterns: []string{"charts.test"}},
			secret: func(name string) (*corev1.Secret, error) { return find(local.Secrets, "", name), nil },
			remote: func(remote) ([]byte, error) { return nil, failure },
		})
		if err != nil || !bytes.Equal(got, old) {
			t.Errorf("when %v got %d bytes and %v, want the copy", failure, len(got), err)
		}
	}
}

func TestAnOutageIsBridgedOnlyByAnUnambiguousCopy(t *testing.T) {
	var parts []part
	for _, p := range [][2]string{{"1.0.0", "a"}, {"1.0.0", "a"}, {"2.0.0", "b"}, {"2.0.0", "republished"}} {
		parts = append(parts, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{sourceAnnotation: p[0], digestAnnotation: p[1]}}})
	}
	for source, want := range map[string]string{"1.0.0": "a", "2.0.0": "", "3.0.0": ""} {
		if got := onlyDigest(parts, source); got != want {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}
