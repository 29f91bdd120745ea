package scaffold

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func newWebsite(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	must(t, New(t.Context(), dir, website()))
	return dir
}

func add(t *testing.T, dir string, api API) ([]string, error) {
	t.Helper()
	_, created, err := Add(t.Context(), dir, Addition{API: api, NoGenerate: true})
	return created, err
}

func TestAddChangesOnlyMain(t *testing.T) {
	dir := newWebsite(t)
	put(t, dir, "config/100-namespace.yaml", "apiVersion: v1\r\nkind: ServiceAccount\r\nmetadata: {namespace: moved, name: renamed}\r\n---\r\n")
	before := tree(t, dir)
	created, err := add(t, filepath.Join(dir, "pkg", "apis"), API{Kind: "Cache"})
	must(t, err)
	if diff := cmp.Diff([]string{
		"config/200-rbac-cache.yaml", "examples/cache.yaml", "pkg/apis/web/v1alpha1/cache_types.go",
		"pkg/reconciler/cache/controller.go", "pkg/reconciler/cache/controller_test.go",
	}, created); diff != "" {
		t.Errorf("created (-want +got):\n%s", diff)
	}
	after := tree(t, dir)
	if rbac := after["config/200-rbac-cache.yaml"]; !strings.HasSuffix(rbac, "name: renamed\n  namespace: moved\n") {
		t.Errorf("the permissions do not go to the repository's account:\n%s", rbac)
	}
	before[mainFile] = strings.NewReplacer(
		"\t\"example.com/", "\t\"example.com/website/pkg/reconciler/cache\"\n\t\"example.com/",
		"website.Controller,\n", "website.Controller,\n\t\tcache.Controller,\n",
	).Replace(before[mainFile])
	maps.DeleteFunc(after, func(name, _ string) bool { return strings.Contains(name, "cache") })
	if diff := cmp.Diff(before, after); diff != "" {
		t.Errorf("the other files (-want +got):\n%s", diff)
	}
}

func TestAddToAnEditedRepository(t *testing.T) {
	dir, link := newWebsite(t), filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(filepath.Join(dir, "pkg", "apis"), link))
	must(t, os.Rename(filepath.Join(dir, "config/100-namespace.yaml"), filepath.Join(dir, "config/account.yml")))
	put(t, dir, "config/patch.yaml", "- {op: remove, path: /spec/replicas}\n")
	put(t, dir, "config/._200-rbac.yaml", "\x00\x05\x16\x07")
	put(t, dir, "cmd/controller/flags.go", "package main\n\nvar cache int\n")
	_, err := add(t, link, API{Kind: "Cache"})
	must(t, err)
	after := tree(t, dir)
	if rbac := after["config/200-rbac-cache.yaml"]; !strings.HasSuffix(rbac, "name: controller\n  namespace: website-controller\n") {
		t.Errorf("the permissions do not go to the repository's account:\n%s", rbac)
	}
	if !strings.Contains(after[mainFile], "\tcachecontroller.Controller,") {
		t.Errorf("the import does not avoid the package's variable:\n%s", after[mainFile])
	}
}

func TestAddAVersionCopiesTheUsersTypes(t *testing.T) {
	const old, further = "pkg/apis/web/v1alpha1/", "pkg/apis/web/v1/"
	dir := newWebsite(t)
	types := strings.Replace(tree(t, dir)[old+"website_types.go"], "\tImage string", "\tCache Cache\n\tImage string", 1)
	put(t, dir, old+"website_types.go", "\ufeff"+strings.ReplaceAll(types, "\n", "\r\n"))
	put(t, dir, old+"shared.go", "package v1alpha1\n\ntype Cache struct{ Image int }\n")
	put(t, dir, old+"unused.go", "package v1alpha1\n\ntype Image int\n")
	created, err := add(t, dir, API{Kind: "Website", Version: "v1"})
	must(t, err)
	if diff := cmp.Diff([]string{
		"config/400-webhook.yaml", "config/402-conversion-website.yaml",
		further + "doc.go", further + "register.go", further + "shared.go", further + "website_types.go",
		"pkg/reconciler/website/conversion.go", "pkg/reconciler/website/conversion_v1.go", "pkg/reconciler/website/conversion_v1_test.go",
	}, created); diff != "" {
		t.Errorf("created (-want +got):\n%s", diff)
	}
	_, err = add(t, dir, API{Kind: "Website", Version: "v2"})
	must(t, err)

	after := tree(t, dir)
	for name, want := range map[string]string{
		old + "website_types.go":                  "// +kubebuilder:storageversion\r\ntype Website struct",
		further + "website_types.go":              "package v1\r\n",
		"pkg/reconciler/website/conversion_v2.go": "func toV2(from *v1alpha1.Website, to *v2.Website) error",
		"config/400-webhook.yaml":                 "targetPort: 10250",
		mainFile:                                  "website.Controller,\n\t\twebsite.Conversion(),\n\t\twebsite.Migration,\n\t)",
	} {
		if !strings.Contains(after[name], want) {
			t.Errorf("%s lacks %q:\n%s", name, want, after[name])
		}
	}
	if strings.Contains(after[further+"website_types.go"]+after["pkg/apis/web/v2/website_types.go"], "storageversion") {
		t.Error("a further version is marked as the stored one")
	}
}

func TestAddRefusesScopesAndWebhooks(t *testing.T) {
	dir := newWebsite(t)
	_, _, err := Add(t.Context(), dir, Addition{API: API{Kind: "Website"}, Webhook: true, NoGenerate: true})
	must(t, err)
	before := tree(t, dir)
	for want, a := range map[string]Addition{
		"must be Namespaced or Cluster":      {API: API{Kind: "Cache"}, Scope: "cluster"},
		"the other scope":                    {API: API{Kind: "Website", Version: "v2"}, Scope: "Cluster"},
		"admission.go, which exists already": {API: API{Kind: "Website"}, Webhook: true},
	} {
		_, _, err := Add(t.Context(), dir, a)
		wantError(t, err, want)
		wantTree(t, dir, before)
	}
}

func TestAddRefuses(t *testing.T) {
	const otherVersion, otherGroup = "pkg/apis/web/v2/doc.go", "pkg/apis/db/v1/doc.go"
	for name, c := range map[string]struct {
		api           API
		file, content string
		want          string
	}{
		"the same kind":                 {api: API{Kind: "Website"}, want: "exists already"},
		"in other capitals":             {api: API{Kind: "WebSite"}, want: "exists already"},
		"a version with another plural": {api: API{Kind: "Website", Version: "v1", Plural: "sites"}, want: "has the plural websites"},
		"a bad further version":         {api: API{Kind: "Website", Version: "../v1"}, want: "--version"},
		"a version with no example":     {API{Kind: "Website", Version: "v1"}, "examples/website.yaml", "apiVersion: v1\nkind: Secret", "need a valid Website"},
		"the same plural":               {api: API{Kind: "Site", Plural: "websites"}, want: "300-crd-websites.yaml"},
		"a name of the first's":         {api: API{Kind: "WebsiteSpec"}, want: "needs the name WebsiteSpec"},
		"a generated name":              {api: API{Kind: "WebsiteNamespace"}, want: "needs the name"},
		"a bad name":                    {api: API{Kind: "cache"}, want: "capital"},
		"a name of the user's":          {API{Kind: "Cache"}, "pkg/apis/web/v1alpha1/mine.go", "package v1alpha1\ntype CacheSpec int", "mine.go has taken"},
		"a file of the user's":          {API{Kind: "Cache"}, "examples/cache.yaml", "mine", "exists already"},
		"a package of the user's":       {API{Kind: "Cache"}, "pkg/reconciler/cache/mine.go", "mine", "exists already"},
		"two versions":                  {API{Kind: "Cache"}, otherVersion, "// +groupName=web.example.com\npackage v2", "--version is needed"},
		"two groups":                    {API{Kind: "Cache"}, otherGroup, "// +groupName=db.example.com\npackage v1", "--group is needed"},
		"no account":                    {API{Kind: "Cache"}, "config/100-namespace.yaml", "", "ServiceAccount"},
		"an unreadable account":         {API{Kind: "Cache"}, "config/100-namespace.yaml", "a: b\n\tc: d", "100-namespace.yaml:2"},
		"a broken main":                 {API{Kind: "Cache"}, mainFile, "package main\nfunc main() {", mainFile},
		"a main with a slice":           {API{Kind: "Cache"}, mainFile, "package main\nimport \"s\"\nfunc main() { s.Main(\"x\", all...) }", "one call"},
		"a failing generator": {
			API{Kind: "Cache", Group: "db.example.com"}, generateScript,
			"for d in pkg/apis/*/*; do echo half >$d/zz_generated.deepcopy.go; done; exit 1", "was not added",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := newWebsite(t)
			if c.file != "" {
				put(t, dir, c.file, c.content)
			}
			before := tree(t, dir)
			_, _, err := Add(t.Context(), dir, Addition{API: c.api, NoGenerate: c.file != generateScript, Log: io.Discard})
			wantError(t, err, c.want)
			wantTree(t, dir, before)
		})
	}
	_, err := add(t, t.TempDir(), API{Kind: "Cache"})
	wantError(t, err, "is not in a repository")
}

func TestRegister(t *testing.T) {
	p := project{Module: "m", API: API{Kind: "Cache"}}
	for name, c := range map[string]struct{ source, want string }{
		"one line": {
			"package main\n\nimport \"s\"\n\nfunc main() { s.Main(\"x\", a) }\n",
			"package main\n\nimport \"s\"\nimport \"m/pkg/reconciler/cache\"\n\nfunc main() { s.Main(\"x\", a, cache.Controller) }\n",
		},
		"a name in use, comments and a Process": {
			"package main\nimport (\n\t\"x/cache\" // mine\n)\nfunc main() {\n\ts.Process{}.Main(ctx,\n\t\ta, // first\n\t\t// b,\n\t)\n}",
			"package main\nimport (\n\t\"x/cache\" // mine\n\tcachecontroller \"m/pkg/reconciler/cache\"\n)\n" +
				"func main() {\n\ts.Process{}.Main(ctx,\n\t\ta, // first\n\t\t// b,\n\t\tcachecontroller.Controller,\n\t)\n}",
		},
		"saved on Windows": {
			"\ufeffpackage main\r\nimport (\"s\")\r\nfunc main() {\r\ns.Main(\"x\",\r\n)}\r\n",
			"\ufeffpackage main\r\nimport (\"s\"; \"m/pkg/reconciler/cache\")\r\nfunc main() {\r\ns.Main(\"x\",\r\n\tcache.Controller,\r\n)}\r\n",
		},
	} {
		got, err := register([]byte(c.source), p, "Controller", nil)
		must(t, err)
		if diff := cmp.Diff(c.want, string(got)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
