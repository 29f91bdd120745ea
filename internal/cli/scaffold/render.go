package scaffold

import (
	"bytes"
	"embed"
	"fmt"
	"go/format"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/kmeta"
	"sigs.k8s.io/yaml"
)

//go:embed all:templates
var templates embed.FS

// The folders of templates. Each mirrors the repository, with PACKAGE, VERSION, SINGULAR and PLURAL in its paths.
const (
	repositoryTemplates = "repository"
	apiTemplates        = "api"
	kindTemplates       = "kind"
	generatedTemplates  = "generated"

	// A repository needs the first of these for any webhook, and the second for any admission handler.
	servingTemplates      = "serving"
	registrationTemplates = "registration"
	admissionTemplates    = "admission"
	// A kind needs the first of these for its first further version, and the second for each.
	conversionTemplates = "conversion"
	versionTemplates    = "version"
)

// files are contents by slash-separated path.
type files map[string][]byte

// project is what templates see.
type project struct {
	API
	Module string
	// Package names the group's folder in pkg/apis.
	Package string
	// Name is that of the process's namespace, and Account that of its ServiceAccount.
	Name, Account string
	Framework     Framework
	ClusterScoped bool

	// The rest is for webhooks. Hub is the version that a further one converts to and from.
	deployment
	Hub     string
	Example types.NamespacedName
}

// Definition names one of the kind's definitions, in a DNS label.
func (p project) Definition(role string) string { return kmeta.ChildName(p.Singular(), "-"+role) }

// Meta is what generated files in a package named after the version call meta/v1.
func (p project) Meta() string {
	if p.Version == "v1" {
		return "metav1"
	}
	return "v1"
}

// SampleChild names the Deployment that the reconciler makes for the example.
func (p project) SampleChild() string { return kmeta.ChildName("sample", "-"+p.Singular()) }

func (p project) render(folders ...string) (files, error) {
	place := strings.NewReplacer("PACKAGE", p.Package, "VERSION", p.Version, "SINGULAR", p.Singular(), "PLURAL", p.Plural)
	out := files{}
	for _, folder := range folders {
		root := "templates/" + folder
		err := fs.WalkDir(templates, root, func(source string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			name := place.Replace(strings.TrimSuffix(strings.TrimPrefix(source, root+"/"), ".tmpl"))
			if _, taken := out[name]; taken {
				return fmt.Errorf("two files would be named %s", name)
			}
			if out[name], err = p.renderFile(source, folder == generatedTemplates); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (p project) renderFile(source string, generated bool) ([]byte, error) {
	t, err := template.New(path.Base(source)).Funcs(template.FuncMap{"public": public, "private": private}).ParseFS(templates, source)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := t.Execute(&text, p); err != nil {
		return nil, err
	}
	switch extension := path.Ext(strings.TrimSuffix(source, ".tmpl")); {
	case extension == ".go" && generated:
		return format.Source(regroupImports(text.Bytes()))
	case extension == ".go":
		return format.Source(text.Bytes())
	case extension == ".yaml" && generated:
		return refold(text.Bytes())
	}
	return text.Bytes(), nil
}

var (
	importBlock  = regexp.MustCompile(`(?s)\nimport \(\n(.*?\n)\)`)
	domainImport = regexp.MustCompile(`"[^/"]*\.`)
)

// regroupImports does as the generators do, to whom a module with no dot is part of the standard library.
func regroupImports(source []byte) []byte {
	at := importBlock.FindSubmatchIndex(source)
	if at == nil {
		return source
	}
	var standard, others []byte
	for line := range bytes.Lines(source[at[2]:at[3]]) {
		if domainImport.Match(line) {
			others = append(others, line...)
		} else if len(line) > 1 {
			standard = append(standard, line...)
		}
	}
	return slices.Concat(source[:at[2]], standard, []byte("\n"), others, source[at[3]:])
}

// refold breaks the lines of a CRD where controller-gen would, which depends on the length of the names in them.
func refold(crd []byte) ([]byte, error) {
	header, body, _ := bytes.Cut(crd, []byte("\n"))
	asJSON, err := yaml.YAMLToJSON(body)
	if err != nil {
		return nil, err
	}
	body, err = yaml.JSONToYAML(asJSON)
	return slices.Concat(header, []byte("\n"), body), err
}
