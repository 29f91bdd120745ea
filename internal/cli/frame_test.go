package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func tempFileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestReportExit(t *testing.T) {
	t.Parallel()
	a, b := errors.New("a"), errors.New("b\nerror: forged")
	for _, tc := range []struct {
		err  error
		want outcome
	}{
		{nil, outcome{}},
		{errFinding, outcome{Code: 1}},
		{fmt.Errorf("x: %w", findingf("unready")), outcome{Code: 1, Stderr: "error: x: unready\n"}},
		{errors.Join(a, b), outcome{Code: 2, Stderr: "error: a\nerror: b\\nerror: forged\n"}},
		{fmt.Errorf("%w then %w", a, a), outcome{Code: 2, Stderr: "error: a then a\n"}},
	} {
		var stderr strings.Builder
		code := reportExit(&stderr, tc.err)
		if diff := cmp.Diff(tc.want, outcome{Code: code, Stderr: stderr.String()}); diff != "" {
			t.Errorf("%v (-want +got):\n%s", tc.err, diff)
		}
	}
}

func TestUntrustedTextCannotSteerATerminal(t *testing.T) {
	t.Parallel()
	const text = "é🐟\x1b[2J\r\u009b\u202e\x7f"
	if got, want := terminalSafe(text+"\xff"), `é🐟\x1b[2J\r\u009b\u202e\x7f\xff`; got != want {
		t.Errorf("terminalSafe gives %s, want %s", got, want)
	}
	if got, err := terminalSafeJSON(text); err != nil || string(got) != `"é🐟\u001b[2J\r\u009b\u202e\u007f"`+"\n" {
		t.Errorf("terminalSafeJSON gives %q, %v", got, err)
	}
}

func TestInterruptEndsABlockedRead(t *testing.T) {
	t.Parallel()
	in, writer := io.Pipe()
	defer func() { _ = writer.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if code := Run(ctx, []string{"podmeta", "explain", "-f", "-"}, Streams{in, io.Discard, io.Discard}); code != exitUnusable {
		t.Errorf("exit code %d, want %d", code, exitUnusable)
	}
}

func TestConnectionFlags(t *testing.T) {
	const contexts = `
clusters: [{name: c, cluster: {server: "https://cluster.invalid"}}]
contexts: [{name: one, context: {cluster: c, namespace: shop}}, {name: lost, context: {cluster: gone}}]
`
	const good = contexts + "current-context: one\n"
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for _, tc := range []struct {
		file  string
		flags connectionFlags
		want  string
	}{
		{good, connectionFlags{}, "https://cluster.invalid [shop]"},
		{good, connectionFlags{namespace: "x"}, "[x]"},
		{good, connectionFlags{namespace: "x", allNamespaces: true}, "[]"},
		{good, connectionFlags{namespace: "X/y"}, "not a valid namespace"},
		{good, connectionFlags{context: "two"}, `no context "two"; give --context with one of: lost, one`},
		{good, connectionFlags{context: "lost"}, `cluster "gone", which is not defined`},
		{contexts, connectionFlags{}, "no current context"},
		{"", connectionFlags{}, "no cluster is configured"},
		{"a: [", connectionFlags{}, "yaml: line 1"},
	} {
		tc.flags.kubeconfig = tempFileWith(t, tc.file)
		config, namespace, err := tc.flags.load()
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s [%s]", config.Host, namespace)
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%+v: got %s, want %s", tc.flags, got, tc.want)
		}
	}
}
