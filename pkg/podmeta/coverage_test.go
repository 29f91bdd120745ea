package podmeta_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

func TestCoverageAgreesWithThePolicy(t *testing.T) {
	var many strings.Builder
	for i := range 300 {
		fmt.Fprintf(&many, "ns-%d ", i)
	}
	// A Coverage cannot express these, and may then take in more.
	loose := map[string]bool{many.String(): true, "team=ml,tier": true, "tier>1": true}
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		settings, exact := data{}, true
		for _, key := range []string{"includeNamespaces", "excludeNamespaces", "includeNamespaceSelector", "excludeNamespaceSelector"} {
			value := pick(r, "*", "ns-1", "ns-?, own", "kube-*", "kube-system, ns-12", "*-1*", many.String())
			if strings.HasSuffix(key, "Selector") {
				value = pick(r, "team", "!team", "team=ml", "team==ml", "team!=ml", "team=", "team in (ml,etl)", "team notin (etl)", "team=ml,tier", "tier>1")
			}
			if r.IntN(2) == 0 {
				settings[key], exact = value, exact && !loose[value]
			}
		}
		p := policy(t, settings)
		coverage := p.Coverage()
		selector, err := metav1.LabelSelectorAsSelector(&coverage.Selector)
		if err != nil {
			t.Fatalf("%v: %v", settings, err)
		}
		include, exclude := regexp.MustCompile(coverage.Include), regexp.MustCompile(coverage.Exclude)
		for _, name := range []string{"kube-system", "kube-public", "own", "owner", "ns-1", "ns-12"} {
			meta := &pod(pick(r, "", "team=", "team=ml", "team=etl tier=1", "team=ml tier=2") + " " + corev1.LabelMetadataName + "=" + name).ObjectMeta
			covered := p.Admit(podmeta.Input{Pod: pod(""), Namespace: name, NamespaceMeta: meta}).Skip == ""
			selected := selector.Matches(labels.Set(meta.Labels)) && include.MatchString(name) && (coverage.Exclude == "" || !exclude.MatchString(name))
			if covered != selected && (covered || exact) {
				t.Fatalf("under %v, the namespace %v is covered: %t, and selected by %+v: %t", settings, meta.Labels, covered, coverage, selected)
			}
		}
	}
}
