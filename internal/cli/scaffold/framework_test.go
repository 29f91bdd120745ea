package scaffold

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

const frameworkMod = "module " + frameworkModule + "\n\ngo 1.26.0\n"

func fakeCheckout(t *testing.T, name string) string {
	t.Helper()
	parent, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	dir := filepath.Join(parent, name)
	put(t, dir, "go.mod", frameworkMod)
	put(t, dir, "pkg/watch/doc.go", "package watch\n")
	return dir
}

func newWith(t *testing.T, framework Framework) (dir string) {
	t.Helper()
	r, dir := website(), t.TempDir()
	r.Framework = func(context.Context) (Framework, error) { return framework, nil }
	must(t, New(t.Context(), dir, r))
	return dir
}

func TestCheckout(t *testing.T) {
	root, elsewhere := fakeCheckout(t, `my "own" // trimtab`), t.TempDir()
	must(t, os.Symlink(root, filepath.Join(elsewhere, "link")))
	must(t, os.Symlink(filepath.Join(root, "pkg"), filepath.Join(elsewhere, "pkg")))
	for _, c := range []struct{ from, path string }{
		{elsewhere, root + "/"}, {elsewhere, "link"}, {elsewhere, "pkg/.."}, {root, "."}, {filepath.Join(elsewhere, "pkg"), ".."},
	} {
		t.Chdir(c.from)
		framework, err := Checkout(c.path)
		must(t, err)
		if got := versions(t, filepath.Join(newWith(t, framework), "go.mod"))[frameworkModule]; got != root {
			t.Errorf("%s from %s is replaced by %q, want %q", c.path, c.from, got, root)
		}
	}
	put(t, elsewhere, "other/go.mod", "module example.com/other\n")
	for _, dir := range []string{"absent", "other", "pkg"} {
		_, err := Checkout(filepath.Join(elsewhere, dir))
		wantError(t, err, "is not the root of a checkout")
	}
}

func TestNewerCheckout(t *testing.T) {
	root := fakeCheckout(t, "trimtab")
	put(t, root, "go.mod", "module "+frameworkModule+"\ngo 1.99.0\nrequire k8s.io/api v0.99.0\nrequire example.com/fresh v1.0.0\n")
	const sum = "example.com/fresh v1.0.0 h1:fresh\n"
	put(t, root, "go.sum", sum)
	dir := newWith(t, Framework{Dir: root})
	got := versions(t, filepath.Join(dir, "go.mod"))
	for module, want := range map[string]string{"go": "1.99.0", "k8s.io/api": "v0.99.0", "example.com/fresh": "v1.0.0"} {
		if got[module] != want {
			t.Errorf("go.mod has %s %q, want %q", module, got[module], want)
		}
	}
	if !strings.Contains(tree(t, dir)["go.sum"], sum) {
		t.Errorf("go.sum lacks %s", sum)
	}
}

func TestFind(t *testing.T) {
	root, proxy, outside := fakeCheckout(t, "trimtab"), t.TempDir(), t.TempDir()
	var archive bytes.Buffer
	must(t, zip.CreateFromDir(&archive, module.Version{Path: frameworkModule, Version: "v1.2.3"}, root))
	for extension, content := range map[string]string{".zip": archive.String(), ".mod": frameworkMod, ".info": `{"Version":"v1.2.3"}`} {
		put(t, proxy, frameworkModule+"/@v/v1.2.3"+extension, content)
	}
	for name, value := range map[string]string{
		"GOPROXY": "file://" + proxy, "GONOPROXY": "none", "GOSUMDB": "off", "GOMODCACHE": t.TempDir(), "GOFLAGS": "-modcacherw", "GOWORK": "off",
	} {
		t.Setenv(name, value)
	}

	downloaded, err := Find(t.Context(), "v1.2.3", root)
	must(t, err)
	t.Setenv("GOPROXY", "off")
	if cached, err := Find(t.Context(), "v1.2.3", root); err != nil || cached != downloaded {
		t.Errorf("from the cache: %+v, %v; want %+v", cached, err, downloaded)
	}
	written := tree(t, newWith(t, downloaded))
	if !strings.Contains(written["go.mod"], frameworkModule+" v1.2.3\n") || strings.Contains(written["go.mod"], "replace") {
		t.Errorf("go.mod does not depend on the version alone:\n%s", written["go.mod"])
	}
	// The go command is the judge of the checksums.
	importer := t.TempDir()
	put(t, importer, "go.mod", "module importer\ngo 1.26.0\nrequire "+frameworkModule+" v1.2.3\n")
	put(t, importer, "go.sum", written["go.sum"])
	if output, err := exec.CommandContext(t.Context(), "go", "-C", importer, "list", frameworkModule+"/pkg/watch").CombinedOutput(); err != nil {
		t.Errorf("go list with the written go.sum: %v\n%s", err, output)
	}

	for version, why := range map[string]string{
		"devel": "no released version", "v1.2.3+dirty": "no released version", "v0.0.0-20260101000000-abcdefabcdef": "no released version",
		"v1.2.4": "cannot get the module",
	} {
		if got, err := Find(t.Context(), version, outside, filepath.Join(root, "pkg", "watch")); err != nil || got != (Framework{Dir: root}) {
			t.Errorf("%s in a checkout: %+v, %v; want the checkout", version, got, err)
		}
		_, err := Find(t.Context(), version, outside)
		wantError(t, err, why)
		wantError(t, err, "pass --framework PATH")
	}
}
