//go:build unix

package scaffold

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var fence = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

// TestTutorial does what the page's blocks say, in order. Text after make run is what that must print, kubectl runs
// beside it, and any other block ends it with Ctrl-C.
func TestTutorial(t *testing.T) {
	slow(t)
	page, err := os.ReadFile("../../docs/tutorial.md")
	must(t, err)
	home := filepath.Join(t.TempDir(), "a user's home")
	bin, repository := filepath.Join(home, "bin"), filepath.Join(home, "website")
	term := newTerminal(t, checkout(t), "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH"), "TUTORIAL_HOME="+home)

	var running *localRun
	var runs, edits int
	stop := func() {
		if running != nil {
			running.interrupt()
		}
		running = nil
	}
	for _, block := range fence.FindAllStringSubmatch(string(page), -1) {
		// HOME itself stays, since the caches are in it.
		language, text := block[1], strings.ReplaceAll(strings.TrimSuffix(block[2], "\n"), "~/", `"$TUTORIAL_HOME"/`)
		switch {
		case language == "text" && running != nil:
			for line := range strings.Lines(text + "\n") {
				running.await(line)
			}
		case language == "sh" && running != nil && strings.Contains(text, "kubectl"):
			if _, err := exec.LookPath("kubectl"); err != nil {
				t.Log("kubectl is not on PATH, so its optional block is left out")
				continue
			}
			term.run("export KUBECACHEDIR=\"$TUTORIAL_HOME/kubectl\"\n" + text)
		case language == "sh" && text == "make run":
			stop()
			if runs++; runs == 1 {
				checkFresh(term)
			}
			running = startRun(term)
		case language == "sh":
			stop()
			term.run(text)
		case language == "diff":
			stop()
			edits++
			applyDiff(t, repository, text)
		default:
			t.Fatalf("the test cannot follow this block:\n%s", block[0])
		}
	}
	if running == nil || edits == 0 {
		t.Fatal("the tutorial no longer makes edits and ends in make run, which the checks below rely on")
	}
	checkLifecycle(t, running)
	stop()
	checkSources(term)
}

// applyDiff makes one edit, whose context must be found exactly once.
func applyDiff(t *testing.T, root, diff string) {
	t.Helper()
	header, body, _ := strings.Cut(diff+"\n", "\n")
	name := filepath.Join(root, strings.TrimPrefix(header, "--- "))
	var before, after string
	for line := range strings.Lines(body) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	content, err := os.ReadFile(name)
	must(t, err)
	if n := strings.Count(string(content), before); n != 1 {
		t.Fatalf("%s has this %d times, want once:\n%s", name, n, before)
	}
	must(t, os.WriteFile(name, []byte(strings.Replace(string(content), before, after, 1)), 0o600))
}

// checkFresh looks at a repository that has only been tested.
func checkFresh(term *terminal) {
	t := term.t
	t.Helper()
	linked := strings.Fields(term.run("go list -deps -test -f '{{with .Module}}{{.Path}}{{end}}' ./... tool"))
	if !slices.Contains(linked, "github.com/trimtab-dev/trimtab") {
		t.Errorf("the framework is not among the modules %v", linked)
	}
	for _, module := range []string{"cuelang.org/", "helm.sh/", "sigs.k8s.io/controller-runtime"} {
		if slices.ContainsFunc(linked, func(path string) bool { return strings.HasPrefix(path, module) }) {
			t.Errorf("the repository links %s", module)
		}
	}
	// go.sum is left out, since it follows the imports of the framework's own tests.
	term.run(`cp go.mod go.sum "$TUTORIAL_HOME"; go mod tidy -modfile "$TUTORIAL_HOME/go.mod"
diff go.mod "$TUTORIAL_HOME/go.mod" || { echo 'run: go generate ./internal/cli/scaffold'; exit 1; }`)
}
