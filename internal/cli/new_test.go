package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNewAndAdd(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "my site")
	names := []string{"--module", "example.com/site", "--group", "web.example.com", "--kind", "Website"}
	for _, step := range []struct {
		args   []string
		code   int
		want   string
		exists bool
	}{
		{[]string{"new"}, exitUnusable, "name one folder", false},
		{[]string{"new", dir, "--kind", "Website"}, exitUnusable, "\nerror: --group is needed", false},
		{[]string{"new", dir, "--module", "a b", "--group", "web", "--kind", "site"}, exitUnusable, "\nerror: --kind \"site\"", false},
		{append([]string{"new", dir, "--framework", "."}, names...), exitUnusable, "not the root of a checkout", false},
		// The test runs in the checkout.
		{append([]string{"new", dir}, names...), exitOK, "cd '" + dir + "'", true},
		{append([]string{"new", dir}, names...), exitUnusable, "is not empty", true},
		{[]string{"add", "Cache"}, exitUnusable, "--kind names the kind", true},
		{[]string{"add", "--dir", dir, "--kind", "Cache", "--no-generate"}, exitOK, "Next: make generate test", true},
		{[]string{"add", "--dir", dir, "--kind", "Cache"}, exitUnusable, "exists already", true},
	} {
		got := runTrimtab(t, "", step.args...)
		if got.Code != step.code || !strings.Contains(got.Stderr, step.want) {
			t.Errorf("%q: %+v, want code %d and %q", step.args, got, step.code, step.want)
		}
		if _, err := os.Stat(dir); (err == nil) != step.exists {
			t.Errorf("%q: looking for the folder: %v, want it there: %t", step.args, err, step.exists)
		}
	}
}

func TestNewInAWorkspace(t *testing.T) {
	plain, workspace := t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(workspace, "go.work"), []byte("go 1.26.0\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		dir, setting string
		want         bool
	}{{workspace + "/a/b", "", true}, {workspace + "/c", "off", false}, {plain + "/d", "", false}, {plain + "/e", workspace + "/go.work", true}} {
		t.Setenv("GOWORK", c.setting)
		got := runTrimtab(t, "", "new", c.dir, "--module", "example.com/site", "--group", "web.example.com", "--kind", "Website")
		if got.Code != exitOK || strings.Contains(got.Stderr, "\n  go work use . ") != c.want {
			t.Errorf("%s with GOWORK=%s: %+v, want go work use among the next steps: %t", c.dir, c.setting, got, c.want)
		}
	}
}
