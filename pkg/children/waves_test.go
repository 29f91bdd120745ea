package children

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestWaves(t *testing.T) {
	for kinds, want := range map[string]string{
		"Pod Secret PersistentVolumeClaim Pod ConfigMap": "[[Secret ConfigMap] [PersistentVolumeClaim] [Pod Pod]]",
		"Pod A.x A.x B.x Secret Secret":                  "[[Pod] [A.x A.x] [B.x] [Secret Secret]]",
	} {
		if got := fmt.Sprint(waves(strings.Fields(kinds), schema.ParseGroupKind)); got != want {
			t.Errorf("%s: got %s, want %s", kinds, got, want)
		}
	}
}
