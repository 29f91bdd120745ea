package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

const mainFile = "cmd/controller/main.go"

// repository is what is read from one that [New] wrote. There is no project file, which could fall out of step.
type repository struct {
	root, module       string
	namespace, account string
	apis               []apiPackage
	main               []byte
	// config has the objects in config/ that could be read.
	config []*unstructured.Unstructured
}

type apiPackage struct{ name, group, version string }

func (a apiPackage) dir() string { return path.Join("pkg/apis", a.name, a.version) }

var groupMarker = regexp.MustCompile(`(?m)^\x{feff}?// *\+groupName=(\S+)`)

// open reads the repository whose root is dir, or the nearest folder above it with the generators' script.
func open(dir string) (*repository, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		// The folders above a link are not those above its target.
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, err
	}
	r := &repository{root: root}
	for ; ; r.root = filepath.Dir(r.root) {
		if _, err := os.Stat(r.path(generateScript)); err == nil {
			break
		}
		if r.root == filepath.Dir(r.root) {
			return nil, fmt.Errorf("%s is not in a repository that 'trimtab new' wrote: no folder from there up has %s", root, generateScript)
		}
	}
	mod, err := os.ReadFile(r.path("go.mod"))
	if err != nil {
		return nil, err
	}
	if r.module = modfile.ModulePath(mod); r.module == "" {
		return nil, fmt.Errorf("%s names no module", r.path("go.mod"))
	}
	if r.main, err = os.ReadFile(r.path(mainFile)); err != nil {
		return nil, err
	}
	return r, errors.Join(r.readAPIs(), r.readAccount())
}

func (r *repository) path(elements ...string) string {
	return filepath.Join(r.root, path.Join(elements...))
}

func (r *repository) has(name string) bool {
	_, err := os.Lstat(r.path(name))
	return err == nil
}

// goFiles reads those of one folder, which may be absent.
func (r *repository) goFiles(dir string) (files, error) {
	entries, err := os.ReadDir(r.path(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	found := files{}
	for _, entry := range entries {
		// Go ignores the same names, which editors use for their locks.
		if name := path.Join(dir, entry.Name()); path.Ext(name) == ".go" && !strings.ContainsAny(entry.Name()[:1], "._") {
			if found[name], err = os.ReadFile(r.path(name)); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

func (r *repository) readAPIs() error {
	dirs, err := fs.Glob(os.DirFS(r.root), "pkg/apis/*/v[0-9]*")
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		sources, err := r.goFiles(dir)
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(sources)) {
			if marker := groupMarker.FindSubmatch(sources[name]); marker != nil {
				r.apis = append(r.apis, apiPackage{name: path.Base(path.Dir(dir)), group: string(marker[1]), version: path.Base(dir)})
				break
			}
		}
	}
	return nil
}

// readAccount finds whom a new kind's permissions go to. A file that holds no objects, such as a patch or a template,
// matters only if it might hide the answer.
func (r *repository) readAccount() error {
	documents, unread := manifest.Reader{}.Read(r.path("config"))
	var accounts []string
	for _, document := range documents {
		obj := document.Unstructured()
		r.config = append(r.config, obj)
		if obj.GetKind() == "ServiceAccount" {
			accounts = append(accounts, obj.GetNamespace()+"/"+obj.GetName())
		}
	}
	slices.Sort(accounts)
	accounts = slices.Compact(accounts)
	if own := slices.DeleteFunc(slices.Clone(accounts), func(a string) bool { return path.Base(a) != controllerAccount }); len(own) == 1 {
		accounts = own
	} else if unread != nil {
		return unread
	}
	if len(accounts) == 1 {
		r.namespace, r.account, _ = strings.Cut(accounts[0], "/")
	}
	if len(validation.IsDNS1123Label(r.namespace))+len(validation.IsDNS1123Subdomain(r.account)) > 0 {
		return fmt.Errorf("config/ must have one ServiceAccount with a namespace, or one named %s, to give the kind's permissions to: it has %v", controllerAccount, accounts)
	}
	return nil
}

// declaredIn returns the file that declares each name of a folder's package, which may be absent.
func (r *repository) declaredIn(dir string) (map[string]string, error) {
	sources, err := r.goFiles(dir)
	if err != nil {
		return nil, err
	}
	declared := map[string]string{}
	for _, file := range slices.Sorted(maps.Keys(sources)) {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		names, err := declarations(file, sources[file])
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			declared[name] = file
		}
	}
	return declared, nil
}
