package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestReadFolder(t *testing.T) {
	objects, err := readFolder(folder(t, map[string]string{
		"a.yaml":    "\ufeff# Only a comment.\r\n---\r\nkind: ConfigMap\r\napiVersion: v1\r\nmetadata: {name: a}\r\n---\r\n",
		"b.json":    `{"kind": "List", "apiVersion": "v1", "items": [{"kind": "Secret", "apiVersion": "v1", "metadata": {"name": "b"}}]}`,
		"c.yml":     "{kind: Deployment, apiVersion: apps/v1, metadata: {name: c}, spec: {template: {spec: {containers: [{image: nginx}]}}}}",
		"d.yaml":    "kind: Deployment\napiVersion: apps/v1\nmetadata: {name: d}\nspec: {template: {spec: {containers: [{image: 'ko://x'}]}}}",
		"empty.yml": "",
		"README.md": "Not: [YAML",
	}))
	if err != nil {
		t.Fatal(err)
	}
	leftOut := map[string]bool{}
	for _, obj := range objects {
		leftOut[obj.GetName()] = awaitsKo(obj)
	}
	if diff := cmp.Diff(map[string]bool{"a": false, "b": false, "c": false, "d": true}, leftOut); diff != "" {
		t.Errorf("objects, and whether each is left out (-want +got):\n%s", diff)
	}
}

func TestRefusalsComeBeforeTheCluster(t *testing.T) {
	empty, mine := t.TempDir(), filepath.Join(folder(t, map[string]string{"config": "mine"}), "config")
	for want, o := range map[string]options{
		"bad.yaml":                  {config: folder(t, map[string]string{"bad.yaml": "a: [b"}), program: []string{"true"}},
		"no-such-program":           {config: empty, program: []string{"no-such-program"}},
		"localrun did not write it": {config: empty, kubeconfig: mine, program: []string{"true"}},
	} {
		if err := run(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one with %q", err, want)
		}
	}
	if content, err := os.ReadFile(mine); string(content) != "mine" {
		t.Errorf("the user's kubeconfig holds %q, %v", content, err)
	}
}

func TestProgramThatEndsStopsTheRun(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a real control plane, which -short leaves out")
	}
	config, temp := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	err := run(t.Context(), options{config: config, program: []string{"sh", "-c", "exit 3"}})
	if err == nil || !strings.Contains(err.Error(), "sh ended: exit status 3") {
		t.Errorf("error = %v, want the program's exit status", err)
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("temporary files are left: %v, %v", left, err)
	}
}
