package cli

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func TestPromoteRefusesInTheMiddleOfARollout(t *testing.T) {
	t.Parallel()
	const was, is = "{name: s-1, revision: shop-v1}", "{name: s-2, revision: shop-v2}"
	for name, row := range map[string]struct {
		current, west string
		refused       bool
	}{
		"finished":            {"s-2", "snapshot: " + is, false},
		"a wave is to come":   {"s-1", "snapshot: " + was, true},
		"a canary runs":       {"s-2", "snapshot: " + is + ", canary: " + was, true},
		"a cluster went back": {"s-2", "snapshot: " + was, true},
	} {
		var b v1alpha1.ApplicationBinding
		err := yaml.UnmarshalStrict([]byte(`status: {conditions: [{type: Ready, status: "True"}], currentRevision: shop-v2, desired: `+is+
			", currentSnapshot: "+row.current+", clusters: [{name: east, snapshot: "+is+"}, {name: west, "+row.west+"}]}"), &b)
		if err != nil {
			t.Fatal(err)
		}
		if err := checkProved(&b); (err != nil) != row.refused || err != nil && !strings.Contains(err.Error(), "middle of a rollout to shop-v2") {
			t.Errorf("%s: got %v, want a refusal: %t", name, err, row.refused)
		}
	}
}
