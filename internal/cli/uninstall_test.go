package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

func TestUninstallRefusesBadInputBeforeConnecting(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"shop":                   `unknown command "shop"`,
		"-n shop":                "unknown shorthand flag",
		"--timeout=0":            "more than 0",
		"--system-namespace=A/b": "not a valid namespace name",
		"--skip-group=a.io/v1":   "with no version",
		"--save=":                "name of a file",
		"--save=-":               "name of a file",
		"--save=a --no-save":     "either --save or --no-save",
		"--yes":                  "no-such-kubeconfig",
	} {
		got := runTrimtab(t, "", strings.Fields("uninstall --kubeconfig=no-such-kubeconfig "+args)...)
		if got.Code != exitUnusable || got.Stdout != "" || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: got %+v, want exit 2 and %q", args, got, want)
		}
	}
}

func TestSavedObjectsOnlyGrow(t *testing.T) {
	t.Parallel()
	object := func(kind string, spec map[string]any) map[string]any {
		return map[string]any{"apiVersion": "trimtab.dev/v1alpha1", "kind": kind, "metadata": map[string]any{"namespace": "n", "name": "on"}, "spec": spec}
	}
	awkward := object("TraitDefinition", map[string]any{"<<": "no", "text": "a\n---\n\u202e"})
	plain := object("Application", map[string]any{"y": "1e3", "large": int64(1<<53 + 1), "gone": nil, "text": "a\n---\nb\n"})
	edited := object("Placement", map[string]any{"count": int64(2)})
	dir := t.TempDir()
	path := filepath.Join(dir, "saved.yaml")
	attempt := func(identity []string, objs ...map[string]any) error {
		file, err := openSavedObjects(path, identity)
		for i := 0; err == nil && i < len(objs); i++ {
			err = file.add([]*unstructured.Unstructured{{Object: objs[i]}})
		}
		return err
	}
	if err := attempt([]string{"a", "b"}, object("Placement", nil), plain, awkward); err != nil {
		t.Fatal(err)
	}
	written, err := os.ReadFile(path)
	if err == nil {
		reworded := "\ufeff# Mine.\n" + strings.TrimPrefix(string(written), savedHeader)
		err = os.WriteFile(path, []byte(strings.ReplaceAll(reworded, "\n", "\r\n")), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	if err := attempt([]string{"b"}, edited); err != nil {
		t.Fatal(err)
	}
	if err := attempt([]string{"another"}, object("Target", nil)); err == nil {
		t.Error("another installation's objects were added")
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	documents, err := manifest.Parse(path, content)
	var got []map[string]any
	for _, d := range documents {
		got = append(got, d.Object)
	}
	if diff := cmp.Diff([]map[string]any{awkward, plain, edited}, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
	for _, unusable := range []string{dir, filepath.Join(dir, "absent", "saved.yaml")} {
		if _, err := openSavedObjects(unusable, []string{"b"}); err == nil {
			t.Errorf("%s was accepted", unusable)
		}
	}
}
