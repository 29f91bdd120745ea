package convert

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/cuecontext"
	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/parser"
)

var definitionKinds = map[string]string{
	"component": "ComponentDefinition", "trait": "TraitDefinition", "workload": "WorkloadDefinition",
	"policy": "PolicyDefinition", "workflow-step": "WorkflowStepDefinition", "scope": "ScopeDefinition",
}

// cueHeader is the field of a definition's file that is named after it.
type cueHeader struct {
	Type, Description, Alias string
	Labels, Annotations      map[string]string
	Attributes               map[string]any
}

// FromCUE returns as JSON the object that `vela def apply` makes of a definition's file.
func FromCUE(text []byte) ([]byte, error) {
	source := strings.ReplaceAll(string(text), "\r\n", "\n")
	file, err := parser.ParseFile("", source, parser.ParseComments)
	if err != nil {
		return nil, cueError(err)
	}
	var template string
	header := &ast.File{}
	for _, decl := range file.Decls {
		if field, ok := decl.(*ast.Field); ok && labelOf(field) == "template" {
			template += bodyOf(source, field.Value)
		} else if _, isImport := decl.(*ast.ImportDecl); !isImport {
			header.Decls = append(header.Decls, decl)
		}
	}
	// A status template may be written as CUE, where the object holds it as text.
	ast.Walk(header, func(node ast.Node) bool {
		if field, ok := node.(*ast.Field); ok && slices.Contains([]string{"healthPolicy", "customStatus", "details"}, labelOf(field)) {
			if _, isStruct := field.Value.(*ast.StructLit); isStruct {
				field.Value = ast.NewString(withImports(file, bodyOf(source, field.Value)))
			}
		}
		return true
	}, nil)
	const layout = "not a KubeVela definition, which has the field template and one named after the definition"
	if template == "" {
		return nil, errors.New(layout)
	}
	var headers map[string]cueHeader
	if err := cuecontext.New().BuildFile(header).Decode(&headers); err != nil {
		return nil, cueError(err)
	}
	if len(headers) != 1 {
		return nil, errors.New(layout)
	}
	name := slices.Collect(maps.Keys(headers))[0]
	return headers[name].object(name, withImports(file, template))
}

func (h cueHeader) object(name, template string) ([]byte, error) {
	kind := definitionKinds[h.Type]
	if kind == "" {
		return nil, fmt.Errorf("%s.type must be one of %s", name, strings.Join(slices.Sorted(maps.Keys(definitionKinds)), ", "))
	}
	annotations := prefixed(h.Annotations)
	for key, value := range map[string]string{"description": h.Description, "alias": h.Alias} {
		if value != "" {
			annotations["definition.oam.dev/"+key] = value
		}
	}
	spec := map[string]any{}
	maps.Copy(spec, h.Attributes)
	spec["schematic"] = map[string]any{"cue": map[string]string{"template": template}}
	return json.Marshal(map[string]any{
		"apiVersion": oamGroup + "/v1beta1", "kind": kind, "spec": spec,
		"metadata": map[string]any{"name": name, "labels": prefixed(h.Labels), "annotations": annotations},
	})
}

// prefixed gives keys the prefix that KubeVela gives a user's own.
func prefixed(entries map[string]string) map[string]string {
	out := map[string]string{}
	for key, value := range entries {
		if !strings.Contains(key, "oam.dev") && !strings.Contains(key, "/") {
			key = "custom.definition.oam.dev/" + key
		}
		out[key] = value
	}
	return out
}

func labelOf(field *ast.Field) string {
	name, _, _ := ast.LabelName(field.Label)
	return name
}

// bodyOf returns a struct's fields as they are written, since comments such as +patchKey have a meaning.
func bodyOf(source string, value ast.Expr) string {
	start, end := value.Pos().Offset(), value.End().Offset()
	if literal, ok := value.(*ast.StructLit); ok && literal.Lbrace.IsValid() {
		start, end = literal.Lbrace.Offset()+1, literal.Rbrace.Offset()
	}
	return strings.TrimSpace(strings.ReplaceAll(source[start:end], "\n\t", "\n")) + "\n"
}

// withImports puts before body those of the file's imports that it uses. CUE refuses an unused one.
func withImports(file *ast.File, body string) string {
	var imports strings.Builder
	for spec := range file.ImportSpecs() {
		imported, _ := strconv.Unquote(spec.Path.Value)
		name, alias := path.Base(imported), ""
		if spec.Name != nil {
			name, alias = spec.Name.Name, spec.Name.Name+" "
		}
		if regexp.MustCompile(`(?m)(^|[^\w."/-])` + regexp.QuoteMeta(name) + `\.[A-Z#]`).MatchString(body) {
			fmt.Fprintf(&imports, "import %s%q\n", alias, imported)
		}
	}
	return imports.String() + body
}

func cueError(err error) error {
	if positions := cueerrors.Positions(err); len(positions) > 0 {
		return fmt.Errorf("invalid CUE on line %d: %w", positions[0].Line(), err)
	}
	return fmt.Errorf("invalid CUE: %w", err)
}
