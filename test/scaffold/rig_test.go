//go:build unix

package scaffold

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// TestMain keeps the caller's GOFLAGS for what the tests run, so that the build cache is shared.
func TestMain(m *testing.M) {
	inherited, err := exec.CommandContext(context.Background(), "go", "env", "GOFLAGS").Output()
	// The race detector would only slow the generators down. go test's own vet would analyse every dependency a second
	// time, and checkSources runs the whole of it.
	flags := slices.DeleteFunc(strings.Fields(string(inherited)), func(flag string) bool { return flag == "-race" })
	if err := errors.Join(err, os.Setenv("GOFLAGS", strings.Join(append(flags, "-vet=off"), " ")),
		os.Unsetenv("MAKEFLAGS"), os.Unsetenv("MAKELEVEL"), os.Unsetenv("TRIMTAB_TEST_CLUSTER")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func checkout(t *testing.T) string {
	t.Helper()
	root, err := filepath.Abs("../..")
	must(t, err)
	return root
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("compiles a repository, which -short leaves out")
	}
	t.Parallel()
	// Other processes compile these. Reading the folders makes go test drop its cached result when they change.
	for _, dir := range []string{"cmd", "internal", "pkg"} {
		must(t, filepath.WalkDir(filepath.Join(checkout(t), dir), func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
}

// A terminal keeps its folder and its environment from one script to the next.
type terminal struct {
	t   *testing.T
	dir string
	env []string
}

func newTerminal(t *testing.T, dir string, env ...string) *terminal {
	return &terminal{t, dir, append(os.Environ(), env...)}
}

func (term *terminal) command(script string) *exec.Cmd {
	cmd := exec.CommandContext(term.t.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = term.dir, term.env
	return cmd
}

// run returns what a script printed on standard output, and ends the test if it fails.
func (term *terminal) run(script string) string {
	term.t.Helper()
	const mark = "\x00"
	var stderr strings.Builder
	cmd := term.command(script + "\nprintf '\\0%s\\0%s' \"$PWD\" \"$PATH\"")
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		term.t.Fatalf("%s\nfailed: %v\n%s%s", script, err, output, &stderr)
	}
	term.t.Logf("%.1f s of CPU: %s", (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), script)
	parts := strings.Split(string(output), mark)
	term.dir, term.env = parts[1], append(term.env, "PATH="+parts[2])
	return parts[0]
}

// snapshot reads every file under dir, apart from those in bin.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(name, "bin/") {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}

func wantSameFiles(t *testing.T, what string, want, got map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// checkSources holds a repository to gofmt and go vet.
func checkSources(term *terminal) {
	term.t.Helper()
	if unformatted := term.run(`"$(go env GOROOT)/bin/gofmt" -l .; go vet ./...`); unformatted != "" {
		term.t.Errorf("gofmt would change:\n%s", unformatted)
	}
}
