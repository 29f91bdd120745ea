//go:build unix

package scaffold

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trimtab-dev/trimtab/internal/cli/scaffold"
)

func TestAClusterScopedKindWithWebhooks(t *testing.T) {
	slow(t)
	term := write(t, names{"example.com/website", scaffold.API{Group: "acme.example.com", Version: "v1", Kind: "Website"}})
	fails := func(script, want string) {
		t.Helper()
		if output, err := term.command(script).CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%s gave %v, want a failure with %q in:\n%s", script, err, want, output)
		}
	}
	for _, a := range []scaffold.Addition{
		{API: scaffold.API{Kind: "Region"}, Scope: "Cluster", Webhook: true, NoGenerate: true},
		{API: scaffold.API{Kind: "Region", Version: "v2"}, NoGenerate: true},
	} {
		_, _, err := scaffold.Add(t.Context(), term.dir, a)
		must(t, err)
	}
	applyDiff(t, term.dir, "--- pkg/apis/acme/v2/region_types.go\n type RegionSpec struct {\n+\tZones []string `json:\"zones,omitempty\"`")
	applyDiff(t, term.dir, "--- cmd/controller/main.go\n+// +kubebuilder:rbac:groups=\"\",resources=nodes,verbs=list\n func main() {")

	const conversion = "pkg/reconciler/region/conversion_v2.go"
	before := snapshot(t, term.dir)
	term.run("mv " + conversion + " " + conversion + ".off")
	fails("make generate", "the versions of Region differ, and v1 has no conversion")
	term.run("mv " + conversion + ".off " + conversion)
	wantSameFiles(t, "a refusal changed the repository", before, snapshot(t, term.dir))

	term.run("make generate")
	after := snapshot(t, term.dir)
	for name, want := range map[string]string{
		"config/300-crd-regions.yaml": "  scope: Cluster\n",
		"config/200-rbac-region.yaml": "  - regions.acme.example.com\n",
		"config/200-rbac.yaml":        "  - nodes\n  verbs:\n  - list\n# END generated\n",
	} {
		if !strings.Contains(after[name], want) {
			t.Errorf("%s lacks %q:\n%s", name, want, after[name])
		}
	}
	if !strings.Contains(after["config/300-crd-regions.yaml"], "strategy: Webhook") {
		t.Error("the CRD has no conversion webhook")
	}
	wantSameFiles(t, stale, map[string]string{"": before["config/200-rbac-website.yaml"]}, map[string]string{"": after["config/200-rbac-website.yaml"]})

	term.run(`go test -c -o bin/region.test ./pkg/reconciler/region; cd pkg/reconciler/region; ../../../bin/region.test -test.skip Conversion`)
	fails("../../../bin/region.test -test.run Conversion", "spec.zones had")
	must(t, os.Remove(filepath.Join(term.dir, "../../../config/401-admission.yaml")))
	fails("../../../bin/region.test -test.run Admission", "mutatingwebhookconfigurations")
}
