//go:build unix

package main

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// asCommand makes the test binary the command itself.
const asCommand = "TRIMTAB_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// localrun keeps its temporary files in temp.
func localrun(t *testing.T, temp string, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), asCommand+"=1", "TMPDIR="+temp, "SYSTEM_NAMESPACE=knative-serving")
	return cmd
}

// wantExit also checks that no temporary file is left.
func wantExit(t *testing.T, code int, text string, args ...string) {
	t.Helper()
	temp := t.TempDir()
	cmd := localrun(t, temp, args...)
	if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !strings.Contains(string(output), text) {
		t.Errorf("%q: %v, want the exit code %d and %q in:\n%s", args, cmd.ProcessState, code, text, output)
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("%q: temporary files are left: %v, %v", args, left, err)
	}
}

func needsCluster(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a real control plane, which -short leaves out")
	}
}

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func TestReadPaths(t *testing.T) {
	objects, err := readPaths([]string{folder(t, map[string]string{
		"a.yaml":    "\ufeff# Only a comment.\r\n---\r\nkind: ConfigMap\r\napiVersion: v1\r\nmetadata: {name: a}\r\n---\r\n",
		"b.json":    `{"kind": "List", "apiVersion": "v1", "items": [{"kind": "Secret", "apiVersion": "v1", "metadata": {"name": "b"}}]}`,
		"c.yml":     "{kind: Deployment, apiVersion: apps/v1, metadata: {name: c}, spec: {template: {spec: {containers: [{image: nginx}]}}}}",
		"d.yaml":    "kind: Deployment\napiVersion: apps/v1\nmetadata: {name: d}\nspec: {template: {spec: {containers: [{image: 'ko://x'}]}}}",
		"empty.yml": "",
		"._a.yaml":  "\x00\x05\x16\x07",
		"README.md": "Not: [YAML",
	}), filepath.Join(folder(t, map[string]string{
		"e": "kind: StatefulSet\napiVersion: apps/v1\nmetadata: {name: e}\nspec: {template: {spec: {containers: [{image: 'ko://x'}]}}}",
	}), "e")})
	must(t, err)
	leftOut := map[string]bool{}
	for _, obj := range objects {
		leftOut[obj.GetName()] = awaitsKo(obj)
	}
	if diff := cmp.Diff(map[string]bool{"a": false, "b": false, "c": false, "d": true, "e": true}, leftOut); diff != "" {
		t.Errorf("objects, and whether each is left out (-want +got):\n%s", diff)
	}
}

func TestRefusalsComeBeforeTheCluster(t *testing.T) {
	mine := filepath.Join(folder(t, map[string]string{"config": "mine"}), "config")
	for want, args := range map[string][]string{
		"bad.yaml":                  {"--config", folder(t, map[string]string{"bad.yaml": "a: [b"}), "--config", t.TempDir(), "true"},
		"nameless.yaml":             {"--examples", folder(t, map[string]string{"nameless.yaml": "kind: Secret\napiVersion: v1"}), "true"},
		"no-such-folder":            {"--config", "no-such-folder", "true"},
		"no-such-program":           {"no-such-program"},
		"name a program":            {"--"},
		"must be NAMESPACE/NAME":    {"--service-account", "default/", "true"},
		"localrun did not write it": {"--write-kubeconfig", mine, "true"},
	} {
		wantExit(t, 2, want, args...)
	}
	if content, err := os.ReadFile(mine); string(content) != "mine" {
		t.Errorf("the user's kubeconfig holds %q, %v", content, err)
	}
}

func TestProgramThatEndsStopsTheRun(t *testing.T) {
	needsCluster(t)
	wantExit(t, 1, "sh ended: exit status 3", "sh", "-c", "exit 3")
	wantExit(t, 0, "namespace=default", "--service-account=default/default", "sh", "-c", "echo namespace=$SYSTEM_NAMESPACE")
}

func TestSecondRunAndKill(t *testing.T) {
	needsCluster(t)
	kubeconfig := filepath.Join(t.TempDir(), "bin", "kubeconfig")
	// The program, and a child of it, hold the pipe open for as long as they live.
	output, input, err := os.Pipe()
	must(t, err)
	defer output.Close()
	first := localrun(t, t.TempDir(), "--write-kubeconfig", kubeconfig, "sh", "-c", "sleep 600 & wait")
	first.Stdout, first.Stderr = input, t.Output()
	first.WaitDelay = time.Second
	must(t, errors.Join(first.Start(), input.Close(), output.SetReadDeadline(time.Now().Add(5*time.Minute))))
	if line, err := bufio.NewReader(output).ReadString('\n'); !strings.Contains(line, "export KUBECONFIG=") {
		t.Fatalf("the run printed %q, %v", line, err)
	}

	before, err := os.ReadFile(kubeconfig)
	must(t, err)
	wantExit(t, 2, "in use by another run", "--write-kubeconfig", kubeconfig, "true")
	if after, err := os.ReadFile(kubeconfig); string(after) != string(before) {
		t.Errorf("a second run changed the first's kubeconfig (%v)", err)
	}

	must(t, errors.Join(first.Process.Kill(), output.SetReadDeadline(time.Now().Add(time.Minute))))
	_ = first.Wait() // It reports the signal.
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("the program outlives a killed localrun: %v", err)
	}
	next, err := claimKubeconfig(kubeconfig)
	must(t, err)
	defer next.release()
	if _, err := os.Stat(kubeconfig); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the next run keeps the dead cluster's kubeconfig: %v", err)
	}
}
