// Command refresh rewrites the templates that tools make: the generated code, and the module files. It scaffolds a
// repository with stand-in names, runs the real tools there, and turns the names in their output back into template
// actions. Run it with go generate, from its parent folder.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/trimtab-dev/trimtab/internal/cli/scaffold"
)

const standInModule = "module.example/repository"

// Every form that a tool derives from these is spelt differently.
var standIn = scaffold.API{Group: "zgroup.domain.example", Version: "v7beta7", Kind: "ZetaKindy", Plural: "zresources"}

var (
	toActions = strings.NewReplacer(
		"{{", `{{"{{"}}`,
		standInModule, "{{.Module}}",
		standIn.Group, "{{.Group}}", "zgroup", "{{.Package}}", "Zgroup", "{{public .Package}}",
		"v7beta7", "{{.Version}}", "V7beta7", "{{public .Version}}",
		"ZetaKindy", "{{.Kind}}", "zetaKindy", "{{private .Kind}}", "zetakindy", "{{.Singular}}",
		"ZetaKindies", "{{.GoPlural}}", "zetaKindies", "{{private .GoPlural}}", "zresources", "{{.Plural}}",
	)
	toPlaceholders = strings.NewReplacer("zgroup", "PACKAGE", "v7beta7", "VERSION", "zetakindy", "SINGULAR", "zresources", "PLURAL")

	generatedHeader = regexp.MustCompile(`(?m)^(//|#) Code generated .* DO NOT EDIT\.$`)
	metaAlias       = regexp.MustCompile(`\bv1(\.| "k8s)`)
	frameworkPath   = regexp.MustCompile(`(?m)\n^replace github.com/trimtab-dev/trimtab => .*\n`)
)

// The module files start as copies of this module's, so that the versions are the same.
const script = `set -eu
cp "$CHECKOUT/go.mod" "$CHECKOUT/go.sum" .
go mod edit -module "$MODULE" -require github.com/trimtab-dev/trimtab@v0.0.0 \
	-replace "github.com/trimtab-dev/trimtab=$CHECKOUT" -tool github.com/trimtab-dev/trimtab/pkg/localcluster/localrun
mkdir -p hack/tools
cp "$CHECKOUT/hack/tools/go.mod" "$CHECKOUT/hack/tools/go.sum" hack/tools
go -C hack/tools mod edit -module "$MODULE/hack/tools"
for tool in $(go -C hack/tools list tool); do
	grep -qF " ${tool##*/} " hack/generate.sh || go -C hack/tools mod edit -droptool "$tool"
done
go -C hack/tools mod tidy
bash hack/generate.sh
go mod tidy`

func main() {
	if err := refresh(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func refresh(ctx context.Context) error {
	framework, err := scaffold.Checkout("../../..")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "trimtab-refresh-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := scaffold.New(ctx, dir, scaffold.Repository{
		Module: standInModule, API: standIn,
		Framework: func(context.Context) (scaffold.Framework, error) { return framework, nil },
	}); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "bash", "-c", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stderr, os.Stderr
	cmd.Env = append(os.Environ(), "GOWORK=off", "CHECKOUT="+framework.Dir, "MODULE="+standInModule)
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("running the tools: %w", err)
	}
	if err := os.RemoveAll("templates/generated"); err != nil {
		return err
	}
	repository := os.DirFS(dir)
	return fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(repository, name)
		switch {
		case err != nil:
			return err
		case name == "go.mod":
			if content, err = regroup(frameworkPath.ReplaceAll(content, nil)); err != nil {
				return err
			}
			return save("repository", name, content)
		case entry.Name() == "go.mod" || entry.Name() == "go.sum":
			return save("repository", name, content)
		case generatedHeader.Match(content):
			return save("generated", name, content)
		}
		return nil
	})
}

// regroup puts the direct requirements in a block of their own, which go mod tidy does only to a fresh file.
func regroup(content []byte) ([]byte, error) {
	mod, err := modfile.Parse("go.mod", content, nil)
	if err != nil {
		return nil, err
	}
	var required []*modfile.Require
	for _, r := range mod.Require {
		required = append(required, &modfile.Require{Mod: r.Mod, Indirect: r.Indirect})
	}
	mod.SetRequire(nil)
	mod.Cleanup()
	mod.SetRequireSeparateIndirect(required)
	mod.Cleanup()
	return mod.Format()
}

func save(folder, name string, content []byte) error {
	text := toActions.Replace(string(content))
	if bytes.Contains(content, []byte("\npackage "+standIn.Version+"\n")) {
		text = metaAlias.ReplaceAllString(text, "{{.Meta}}$1")
	}
	target := filepath.Join("templates", folder, toPlaceholders.Replace(name)+".tmpl")
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	return os.WriteFile(target, []byte(text), 0o666)
}
