package scaffold

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/mod/modfile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error = %v, want one with %q", err, text)
	}
}

func website() Repository {
	return Repository{
		Module:    "example.com/website",
		API:       API{Group: "web.example.com", Version: DefaultVersion, Kind: "Website"},
		Framework: func(context.Context) (Framework, error) { return Checkout("../../..") },
	}
}

// tree reads every file under dir. Folders have a final slash.
func tree(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.IsDir():
			all[name+"/"] = ""
		default:
			var content []byte
			content, err = os.ReadFile(filepath.Join(dir, name))
			all[name] = string(content)
		}
		return err
	}))
	return all
}

func wantTree(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, tree(t, dir)); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
}

func put(t *testing.T, dir, name, content string) {
	t.Helper()
	name = filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(name), 0o700))
	must(t, os.WriteFile(name, []byte(content), 0o600))
}

func TestHandMaintainedGoIsShort(t *testing.T) {
	dir := t.TempDir()
	must(t, New(t.Context(), dir, website()))
	lines := 0
	for name, content := range tree(t, dir) {
		if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") && !strings.Contains(content, "DO NOT EDIT") {
			lines += strings.Count(content, "\n")
		}
	}
	t.Logf("%d lines, with comments and blank ones", lines)
	if lines == 0 || lines > 150 {
		t.Errorf("there are %d hand-maintained lines of Go outside tests, want at most 150", lines)
	}
}

func TestBadNamesAreRefused(t *testing.T) {
	long := strings.Repeat("a", 60)
	for flag, values := range map[string][]string{
		"module": {
			"", "a b", "example.com/x/", "/x", "../x", "example.com/é", `x"y`, "x\ny", "-x", "https://example.com/x", "example.com/x/v1",
			"std", "cmd/x", "example.com/vendor/x", "example.com/" + strings.Repeat(long, 4), frameworkModule, "k8s.io/api", "knative.dev",
		},
		"group": {
			"", "web", "Web.example.com", "web..com", "web_x.example.com", "wéb.example.com", "web.example.com/v1", "a.b\n", "1.5", "k8s.io",
			"apps.k8s.io", "x.kubernetes.io", long + "aaaa.com", strings.Repeat(long+".", 4) + "com",
		},
		"version": {"", "1", "V1", "v0", "v1alpha", "v1.0", "latest", "v" + strings.Repeat("1", 30)},
		"kind": {
			"", "website", "Web-site", "Web_site", "Wébsite", `Web"site`, "Web site", "Website\n", "9Lives", "X", "W" + long, "List", "WebsiteList",
			"Type", "Func", "MAP", "Main", "Init", "Context", "Internal", "Fake", "Aux", "Shared", "Status", "WatchEvent", "Null", "On",
			"Resource", "AddToScheme", "SchemeGroupVersion", "Doc", "Ctx", "Opts", "Sharedmain",
		},
		"plural": {"Websites", "web.sites", "a/b", "yes", "status", "watch", long + long},
	} {
		for _, value := range values {
			t.Run(flag+"="+value[:min(len(value), 30)], func(t *testing.T) {
				r, parent := website(), t.TempDir()
				*map[string]*string{"module": &r.Module, "group": &r.Group, "version": &r.Version, "kind": &r.Kind, "plural": &r.Plural}[flag] = value
				wantError(t, New(t.Context(), filepath.Join(parent, "new", "deep"), r), "--"+flag)
				wantTree(t, parent, map[string]string{})
			})
		}
	}
}

func TestGroupPackages(t *testing.T) {
	for group, want := range map[string]string{
		"web.example.com": "web", "my-web.example.com": "myweb", "cluster.x-k8s.io": "cluster", "3scale.net": "api3scale",
		"go.example.com": "goapi", "cache.example.com": "cacheapi", "time.example.com": "timeapi", "string.example.com": "stringapi",
		"f.example.com": "fapi", "v1.example.com": "v1api", "internal.example.com": "internalapi", "meta.example.com": "metaapi",
	} {
		p := project{API: API{Group: group, Version: "v1", Kind: "Website"}, Module: "example.com/x"}
		must(t, p.check())
		if _, err := p.choosePackage(packageNames(group)); err != nil || p.Package != want {
			t.Errorf("the package of %s = %q, %v; want %q", group, p.Package, err, want)
		}
	}
}

func TestDefaultPlurals(t *testing.T) {
	for kind, want := range map[string]string{
		"Website": "websites", "Policy": "policies", "Gateway": "gateways", "Ingress": "ingresses", "Mesh": "meshes", "Redis": "redises",
		"Analysis": "analyses", "DNS": "dnses", "API": "apis", "S3": "s3s", "Settings": "settings", "Endpoints": "endpoints", "VMs": "vms",
		"Price": "prices", "Repo": "repos", "Lambda": "lambdas", "Podman": "podmans", "Safe": "safes",
	} {
		api := API{Group: "web.example.com", Version: "v1", Kind: kind}
		if err := api.check(); err != nil || api.Plural != want {
			t.Errorf("the plural of %s = %q, %v; want %q", kind, api.Plural, err, want)
		}
	}
}

func TestProcessName(t *testing.T) {
	for module, want := range map[string]string{
		"example.com/website": "website-controller", "example.com/My_Site.go/v2": "my-site-go-controller", "x/db-operator": "db-operator",
		"x/db-controller": "db-controller", "x/_": "controller", "x/" + strings.Repeat("a", 80): strings.Repeat("a", 52) + "-controller",
	} {
		if got := processName(module); got != want {
			t.Errorf("processName(%q) = %q, want %q", module, got, want)
		}
	}
}

func TestFolders(t *testing.T) {
	for existing, refusal := range map[string]string{
		"new/.git/HEAD": "", "new/.git": "", "other": "",
		"new/notes.txt": "is not empty", "new/.hidden": "is not empty", "new/sub/x": "is not empty", "new": "cannot be the new folder",
	} {
		t.Run(existing, func(t *testing.T) {
			parent := t.TempDir()
			put(t, parent, existing, "mine")
			before := tree(t, parent)
			err := New(t.Context(), filepath.Join(parent, "new"), website())
			if refusal != "" {
				wantError(t, err, refusal)
				wantTree(t, parent, before)
				return
			}
			must(t, err)
			if after := tree(t, parent); after[existing] != "mine" || after["new/go.mod"] == "" {
				t.Errorf("%s holds %q, and go.mod %q", existing, after[existing], after["new/go.mod"])
			}
		})
	}
}

func TestFailureLeavesNothing(t *testing.T) {
	parent := t.TempDir()
	r := website()
	// The last file to be written turns up after the folder was checked.
	const late = "new/pkg/reconciler/website/controller_test.go"
	var before map[string]string
	r.Framework = func(context.Context) (Framework, error) {
		put(t, parent, late, "mine")
		before = tree(t, parent)
		return Checkout("../../..")
	}
	if err := New(t.Context(), filepath.Join(parent, "new"), r); !errors.Is(err, fs.ErrExist) {
		t.Errorf("error = %v, want that a file exists", err)
	}
	wantTree(t, parent, before)
}

// The same versions share the build cache, and are the ones that the framework is tested with.
func TestPinsFollowThisRepository(t *testing.T) {
	dir := t.TempDir()
	r := website()
	r.Framework = func(context.Context) (Framework, error) { return Framework{Version: "v1.0.0"}, nil }
	must(t, New(t.Context(), dir, r))
	for _, name := range []string{"go.mod", "hack/tools/go.mod"} {
		ours := versions(t, filepath.Join("../../..", name))
		for module, version := range versions(t, filepath.Join(dir, name)) {
			if want, shared := ours[module]; shared && want != version {
				t.Errorf("the template of %s has %s %s, want %q: run go generate ./internal/cli/scaffold", name, module, version, want)
			}
		}
	}
}

func versions(t *testing.T, name string) map[string]string {
	t.Helper()
	content, err := os.ReadFile(name)
	must(t, err)
	mod, err := modfile.Parse(name, content, nil)
	must(t, err)
	all := map[string]string{"go": mod.Go.Version}
	for _, r := range mod.Require {
		all[r.Mod.Path] = r.Mod.Version
	}
	for _, r := range mod.Replace {
		all[r.Old.Path] = r.New.Path + r.New.Version
	}
	return all
}
