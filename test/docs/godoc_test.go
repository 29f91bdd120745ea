package docs

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

// unrunnable are the packages whose examples cannot have an output, and why.
var unrunnable = map[string]string{
	"pkg/localcluster":             "it starts a control plane",
	"pkg/localcluster/clustertest": "it starts a control plane",
	"pkg/reconcilertest":           "a table needs a testing.T",
	"pkg/reconciler/*":             "it is hosted by a process that needs a cluster",
}

// godocFaults checks what go doc shows of each public package that is not generated.
func godocFaults(repo fs.FS) (faults []string, _ error) {
	err := fs.WalkDir(repo, "pkg", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if entry.Name() == "internal" || entry.Name() == "testdata" || dir == "pkg/client" {
			return fs.SkipDir
		}
		found, err := packageFaults(repo, dir)
		for _, fault := range found {
			faults = append(faults, dir+": "+fault)
		}
		return err
	})
	return faults, err
}

func packageFaults(repo fs.FS, dir string) (faults []string, _ error) {
	names, err := fs.Glob(repo, dir+"/*.go")
	if err != nil || len(names) == 0 {
		return nil, err
	}
	var documented, exports bool
	var examples []*doc.Example
	for _, name := range names {
		text, err := fs.ReadFile(repo, name)
		if err != nil {
			return nil, err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		if strings.HasSuffix(name, "_test.go") {
			examples = append(examples, doc.Examples(file)...)
			continue
		}
		documented = documented || path.Base(name) == "doc.go" && strings.HasPrefix(file.Doc.Text(), "Package "+file.Name.Name)
		internal := internalImports(file)
		exports = ast.FileExports(file) || exports
		for _, leak := range mentions(file, internal) {
			faults = append(faults, "its API shows the internal "+leak)
		}
	}
	if !documented {
		faults = append(faults, "no doc.go with a package comment")
	}
	switch runs := slices.ContainsFunc(examples, func(e *doc.Example) bool { return e.Output != "" }); {
	case exports && len(examples) == 0:
		faults = append(faults, "no Example")
	case exports && !runs && unrunnable[dir] == "" && unrunnable[path.Dir(dir)+"/*"] == "":
		faults = append(faults, "no Example has an Output")
	}
	return faults, nil
}

func internalImports(file *ast.File) (names []string) {
	for _, spec := range file.Imports {
		if imported := strings.Trim(spec.Path.Value, `"`); strings.Contains(imported, "/internal/") {
			if spec.Name != nil {
				imported = spec.Name.Name
			}
			names = append(names, path.Base(imported))
		}
	}
	return names
}

// mentions finds names from the packages in a file that has been cut down to its exports.
func mentions(file *ast.File, packages []string) (found []string) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.BlockStmt:
			return false
		case *ast.FuncDecl:
			// FileExports keeps the exported methods of unexported types.
			if node.Recv != nil {
				for receiver := range ast.Preorder(node.Recv.List[0].Type) {
					if name, ok := receiver.(*ast.Ident); ok {
						return name.IsExported()
					}
				}
			}
		case *ast.SelectorExpr:
			if from, ok := node.X.(*ast.Ident); ok && slices.Contains(packages, from.Name) {
				found = append(found, from.Name+"."+node.Sel.Name)
			}
		}
		return true
	})
	return found
}

func TestGodoc(t *testing.T) {
	faults, err := godocFaults(os.DirFS(root))
	if err != nil {
		t.Fatal(err)
	}
	for _, fault := range faults {
		t.Error(fault)
	}
}

func TestGodocFaults(t *testing.T) {
	repo := fstest.MapFS{}
	for name, text := range map[string]string{
		"pkg/bare/bare.go":          "// Package bare is bare.\npackage bare\nfunc F() {}",
		"pkg/internal/host/host.go": "package host\ntype T int",
		"pkg/leaky/doc.go":          "// Package leaky leaks.\npackage leaky",
		"pkg/leaky/example_test.go": "package leaky_test\nfunc Example() {}",
		"pkg/leaky/leaky.go": `package leaky
			import "m/pkg/internal/host"
			type Alias = host.T
			type Opaque struct{ inner host.Field }
			type hidden int
			func (hidden) Method(host.Parameter) {}
			func (*Opaque) Method() host.Result { return host.Body() }`,
	} {
		repo[name] = &fstest.MapFile{Data: []byte(text)}
	}
	got, err := godocFaults(repo)
	want := []string{
		"pkg/bare: no doc.go with a package comment", "pkg/bare: no Example",
		"pkg/leaky: its API shows the internal host.T", "pkg/leaky: its API shows the internal host.Result",
		"pkg/leaky: no Example has an Output",
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("error %v, faults (-want +got):\n%s", err, diff)
	}
}
