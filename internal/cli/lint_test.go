package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestLint(t *testing.T) {
	t.Parallel()
	const (
		clean   = "apiVersion: trimtab.dev/v1alpha1\nkind: Application\nmetadata: {name: shop}\nspec:\n  selector: {matchLabels: {app: shop}}\n"
		faulty  = clean + "  descriptor:\n"
		service = "---\n{apiVersion: v1, kind: Service}\n"
		message = "spec.descriptor: is null; give it a value or remove it"
		finding = "<stdin>:6: warning: " + message + " [null-value]\n"
	)
	for name, tc := range map[string]struct {
		stdin, args string
		want        outcome
	}{
		"clean":         {clean, "-f -", outcome{}},
		"clean as JSON": {clean, "-f - -o json", outcome{Stdout: "[]\n"}},
		"a finding":     {faulty, "-f -", outcome{Code: exitFinding, Stdout: finding}},
		"a finding as JSON": {faulty, "-f - -o json", outcome{Code: exitFinding, Stdout: `[
  {
    "file": "<stdin>",
    "line": 6,
    "code": "null-value",
    "severity": "warning",
    "message": "` + message + `"
  }
]
`}},
		"escapes stay text": {clean + `  "\e[2J": 1`, "-f -", outcome{
			Code: exitFinding, Stdout: `<stdin>:6: error: spec["\x1b[2J"]: unknown field, which the API server refuses or drops [unknown-field]` + "\n",
		}},
		"one unreadable file": {faulty + service, "-f absent.yaml -f -", outcome{exitUnusable, finding, "error: absent.yaml: no such file or directory\n"}},
		"no Application": {service, "-f -", outcome{
			Stderr: "warning: the input holds nothing of trimtab.dev or app.k8s.io, so nothing was checked\n",
		}},
		"empty": {"# nothing\n", "-f -", outcome{Code: exitUnusable, Stderr: "error: the input holds no objects\n"}},
		"a shell glob": {"", "-f a.yaml b.yaml", outcome{
			Code: exitUnusable, Stderr: "error: unexpected argument \"b.yaml\": each file needs its own -f; see 'trimtab lint --help'\n",
		}},
	} {
		if diff := cmp.Diff(tc.want, runTrimtab(t, tc.stdin, strings.Fields("lint "+tc.args)...)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
