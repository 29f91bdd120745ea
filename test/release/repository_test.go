package release

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	checkout = "../.."
	command  = `package main

import (
	"fmt"

	"github.com/trimtab-dev/trimtab/internal/process/version"
)

func main() { fmt.Println(version.Get()) }
`
)

// repository is a git checkout whose path needs quoting.
type repository struct {
	t   *testing.T
	dir string
}

func newRepository(t *testing.T) repository {
	t.Helper()
	if testing.Short() {
		t.Skip("it compiles programs")
	}
	t.Parallel()
	r := repository{t, filepath.Join(t.TempDir(), "a checkout")}
	for _, folder := range []string{"hack", "config", "internal/process/version"} {
		if err := os.CopyFS(r.path(folder), os.DirFS(filepath.Join(checkout, folder))); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{".gitignore", "LICENSE", "go.mod", "go.sum", "third_party/modules.txt"} {
		r.write(name, read(t, filepath.Join(checkout, name)))
	}
	r.write("hack/baseline.txt", "")
	r.write("CHANGELOG.md", "")
	r.write("cmd/trimtab/main.go", command)
	r.write("pkg/greet/greet.go", "package greet\n\nfunc Hello(name string) {}\n")
	r.write("pkg/internal/words/words.go", "package words\n\nconst Hello = 1\n")
	r.must("git", "init", "-q")
	r.commit()
	return r
}

func (r repository) path(name string) string { return filepath.Join(r.dir, name) }

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func (r repository) write(name, content string) {
	r.t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(r.path(name)), 0o700), os.WriteFile(r.path(name), []byte(content), 0o600)); err != nil {
		r.t.Fatal(err)
	}
}

// commit commits everything, and returns the hash.
func (r repository) commit() string {
	r.t.Helper()
	r.must("git", "add", "-A")
	r.must("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-q", "--allow-empty", "-m", "Change")
	return strings.TrimSpace(r.must("git", "rev-parse", "HEAD"))
}

// run returns what a program wrote on both streams, and its exit code.
func (r repository) run(program string, args ...string) (output string, code int) {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), program, args...)
	cmd.Dir = r.dir
	for _, variable := range cmd.Environ() {
		// A git hook's variables would lead to the real checkout, and ko's would push images.
		if !strings.HasPrefix(variable, "GIT_") && !strings.HasPrefix(variable, "KO_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		r.t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

func (r repository) must(program string, args ...string) string {
	r.t.Helper()
	output, code := r.run(program, args...)
	if code != 0 {
		r.t.Fatalf("%s %q exits with %d:\n%s", program, args, code, output)
	}
	return output
}

// expect runs a command line, and checks its exit code and that its output has every text.
func (r repository) expect(line string, wantCode int, texts ...string) {
	r.t.Helper()
	output, code := r.run("bash", "-c", line)
	if code != wantCode {
		r.t.Errorf("%s exits with %d, want %d:\n%s", line, code, wantCode, output)
	}
	for _, text := range texts {
		if !strings.Contains(output, text) {
			r.t.Errorf("%s does not say %q:\n%s", line, text, output)
		}
	}
}
