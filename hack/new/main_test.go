package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestItWritesARepositoryThatUsesTheCheckout(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "hello")
	args := []string{dir, "--module", "example.com/hello", "--group", "hello.example.com", "--kind", "Greeter"}
	for _, incomplete := range [][]string{args[1:], args[:5]} {
		if err := run(t.Context(), "../..", incomplete); err == nil {
			t.Errorf("%q is accepted", incomplete)
		}
	}
	if err := run(t.Context(), "../..", args); err != nil {
		t.Fatal(err)
	}
	mod, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	if err != nil || !strings.Contains(string(mod), "github.com/trimtab-dev/trimtab => ") {
		t.Errorf("go.mod does not point at the checkout: %v\n%s", err, mod)
	}
}

func TestItLinksNoRendererOrController(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, large := range []string{"cuelang.org/", "helm.sh/", "k8s.io/client-go/kubernetes", "trimtab/pkg/reconciler"} {
		if strings.Contains(string(out), large) {
			t.Errorf("it links %s", large)
		}
	}
}
