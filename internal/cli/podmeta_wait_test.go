package cli

import (
	"strings"
	"testing"
)

func TestPodmetaVersionDependsOnlyOnTheSettings(t *testing.T) {
	t.Parallel()
	shipped := runTrimtab(t, "", "podmeta", "version", "-f", "../../config/400-config-podmeta.yaml")
	if shipped.Code != 0 || !policyVersionForm.MatchString(strings.TrimSuffix(shipped.Stdout, "\n")) {
		t.Fatalf("got %+v, want a version", shipped)
	}
	if bare := runTrimtab(t, "\ufeffmode: report\r\n", "podmeta", "version", "--policy", "-"); bare != shipped {
		t.Errorf("the same policy as a bare map gives %+v, want %+v", bare, shipped)
	}
	if other := runTrimtab(t, "mode: enforce", "podmeta", "version", "-f", "-"); other.Code != 0 || other == shipped {
		t.Errorf("another policy gives %+v, want another version", other)
	}
}

func TestPodmetaWaitRefusesBadInputBeforeConnecting(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ stdin, args, want string }{
		{"", "policy.yaml", "is not a version"},
		{"mode: report", "0123456789abcdef -f -", "one version or one file"},
		{"mode: enforced", "-f -", `policy key "mode"`},
		{"", "--filename=", "is empty"},
		{"", "--timeout=-1s", "cannot be negative"},
		{"", "--require=scheduler", `not "scheduler"`},
		{"", "--require=", "--require needs"},
		{"", "", "no-such-kubeconfig"},
	} {
		got := runTrimtab(t, tc.stdin, strings.Fields("podmeta wait --kubeconfig=no-such-kubeconfig "+tc.args)...)
		if got.Code != exitUnusable || got.Stdout != "" || !strings.Contains(got.Stderr, tc.want) {
			t.Errorf("%s: got %+v, want exit 2 and %q", tc.args, got, tc.want)
		}
	}
}
