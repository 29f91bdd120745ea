package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestMisuseGetsOneLine(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"frobnicate":         `unknown command "frobnicate"; see 'trimtab --help'`,
		"podmta":             `unknown command "podmta"; did you mean 'trimtab podmeta'?`,
		"podmta -f x":        `unknown command "podmta"; did you mean 'trimtab podmeta'?`,
		"podmeta nothing":    `unknown command "nothing"; see 'trimtab podmeta --help'`,
		"help podmta":        `unknown command "podmta"; did you mean 'trimtab podmeta'?`,
		"completion nushell": `unknown command "nushell"; see 'trimtab completion --help'`,
		"--nope":             `unknown flag: --nope; see 'trimtab --help'`,
	} {
		got := runTrimtab(t, "", strings.Fields(args)...)
		if diff := cmp.Diff(outcome{Code: exitUnusable, Stderr: "error: " + want + "\n"}, got); diff != "" {
			t.Errorf("trimtab %s (-want +got):\n%s", args, diff)
		}
	}
}
