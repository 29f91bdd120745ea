package scaffold

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// These read the comment above a kind's type.
var (
	storageMarker = regexp.MustCompile(`(?m)^// ?\+kubebuilder:storageversion\b.*\n`)
	clusterMarker = regexp.MustCompile(`\+kubebuilder:resource:.*scope="?Cluster`)
	pluralMarker  = regexp.MustCompile(`\+kubebuilder:resource:.*\bpath="?([a-z0-9-]+)`)
)

// kindVersion is where one version of a kind is declared.
type kindVersion struct {
	apiPackage
	file   string
	source []byte
	// The comment above the type is source[commentAt:typeAt].
	commentAt, typeAt int
}

func (v kindVersion) comment() []byte { return v.source[v.commentAt:v.typeAt] }

// findKind returns the versions of a kind, the stored one first. A type that has no list is not a kind.
func (r *repository) findKind(api API) (versions []kindVersion, _ error) {
	for _, pkg := range r.apis {
		if pkg.group != api.Group {
			continue
		}
		declared, err := r.declaredIn(pkg.dir())
		if err != nil {
			return nil, err
		}
		if declared[api.Kind] == "" || declared[api.Kind+"List"] == "" {
			continue
		}
		v := kindVersion{apiPackage: pkg, file: declared[api.Kind]}
		if v.source, err = os.ReadFile(r.path(v.file)); err != nil {
			return nil, err
		}
		at := regexp.MustCompile(`(?m)((?:^//.*\n|^\r?\n)*)^type ` + api.Kind + ` struct`).FindSubmatchIndex(v.source)
		if at == nil {
			return nil, fmt.Errorf("%s must declare the kind as: type %s struct", v.file, api.Kind)
		}
		if v.commentAt, v.typeAt = at[2], at[3]; storageMarker.Match(v.comment()) {
			versions = slices.Insert(versions, 0, v)
		} else {
			versions = append(versions, v)
		}
	}
	return versions, nil
}

// planExisting plans a further version of a kind, unless only admission handlers are asked for.
func (r *repository) planExisting(p *plan, versions []kindVersion, a Addition) error {
	hub := versions[0]
	p.Package, p.Hub, p.Version = hub.name, hub.version, cmp.Or(a.Version, hub.version)
	p.ClusterScoped = clusterMarker.Match(hub.comment())
	if plural := pluralMarker.FindSubmatch(hub.comment()); plural != nil {
		p.Plural = string(plural[1])
	}
	known := slices.ContainsFunc(versions, func(v kindVersion) bool { return v.version == p.Version })
	switch err := p.check(); {
	case err != nil:
		return err
	case known && !a.Webhook:
		return fmt.Errorf("--kind %q exists already in %s: give it another --version, or --webhook", p.Kind, p.Version)
	case a.Plural != "" && a.Plural != p.Plural:
		return fmt.Errorf("--plural %q: every version of %s has the plural %s", a.Plural, p.Kind, p.Plural)
	case a.Scope != "" && (a.Scope == "Cluster") != p.ClusterScoped:
		return fmt.Errorf("--scope %s: %s exists with the other scope, which cannot change", a.Scope, p.Kind)
	}
	if err := r.readExample(p); err != nil || known {
		return err
	}

	folders := []string{versionTemplates}
	target := apiPackage{name: hub.name, group: hub.group, version: p.Version}
	if !slices.Contains(r.apis, target) {
		folders = append(folders, apiTemplates)
	}
	if !r.has("pkg/reconciler/" + p.Singular() + "/conversion.go") {
		folders, p.definitions = append(folders, conversionTemplates), []string{"Conversion()", "Migration"}
	}
	if !storageMarker.Match(hub.comment()) {
		marker := "// +kubebuilder:storageversion\n"
		if bytes.Contains(hub.source, []byte("\r\n")) {
			marker = strings.Replace(marker, "\n", "\r\n", 1)
		}
		p.edited[hub.file] = slices.Concat(hub.source[:hub.typeAt], []byte(marker), hub.source[hub.typeAt:])
	}
	return cmp.Or(r.copyTypes(p, hub, target), r.planServing(p), p.create(folders...))
}

// copyTypes starts a version as a copy of the file that declares the kind, and of those files that it needs.
func (r *repository) copyTypes(p *plan, from kindVersion, to apiPackage) error {
	sources, err := r.goFiles(from.dir())
	if err != nil {
		return err
	}
	declared, err := r.declaredIn(from.dir())
	if err != nil {
		return err
	}
	present, err := r.declaredIn(to.dir())
	if err != nil {
		return err
	}
	sources[from.file] = slices.Concat(from.source[:from.commentAt], storageMarker.ReplaceAll(from.comment(), nil), from.source[from.typeAt:])
	for queue := []string{from.file}; len(queue) > 0; queue = queue[1:] {
		name, copied := queue[0], path.Join(to.dir(), path.Base(queue[0]))
		if p.created[copied] != nil {
			continue
		}
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, name, sources[name], parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		at := positions.PositionFor(file.Name.Pos(), false).Offset
		p.created[copied] = slices.Concat(sources[name][:at], []byte(to.version), sources[name][at+len(file.Name.Name):])
		for _, used := range usedNames(file) {
			other := declared[used]
			switch {
			case other == name && used != p.Kind && declared[used+"List"] != "":
				return fmt.Errorf("%s is needed for %s, and would bring the kind %s into %s too: move what they share to a file of its own", name, p.Kind, used, to.version)
			case other == name && present[used] != "":
				return fmt.Errorf("--kind %q needs the name %s, which %s has taken", p.Kind, used, present[used])
			case other != "" && present[used] == "" && path.Base(other) != "register.go":
				queue = append(queue, other)
			}
		}
	}
	return nil
}

// usedNames returns, sorted, the identifiers in a file other than the names of fields and of what is selected.
func usedNames(file *ast.File) []string {
	names, skipped := map[string]bool{}, map[*ast.Ident]bool{}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			skipped[node.Sel] = true
		case *ast.Field:
			for _, name := range node.Names {
				skipped[name] = true
			}
		case *ast.Ident:
			if !skipped[node] && node.Name != "_" {
				names[node.Name] = true
			}
		}
		return true
	})
	return slices.Sorted(maps.Keys(names))
}
