package charts

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
}

func TestTheOldestCopiesAreSurplus(t *testing.T) {
	var parts []*metav1.PartialObjectMetadata
	for i := range 2 * (maxCopies + 1) {
		parts = append(parts, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprint(i), CreationTimestamp: metav1.NewTime(time.Unix(int64(i), 0)), Annotations: map[string]string{digestAnnotation: fmt.Sprint(i / 2)},
		}})
	}
	if got := surplus(parts, "0"); len(got) != 2 || got[0].Name != "3" || got[1].Name != "2" {
		t.Errorf("got %v, want both parts of the oldest copy that is not current", got)
	}
}
