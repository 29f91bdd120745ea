package scaffold

import (
	"cmp"
	"errors"
	"fmt"
	"go/token"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/module"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

// DefaultVersion is the API version of a new group.
const DefaultVersion = "v1alpha1"

const (
	// The API server holds the list's kind to 63 characters.
	maxKind    = validation.DNS1035LabelMaxLength - len("List")
	maxVersion = 20
	maxModule  = 200
	// controller-gen names a file GROUP_PLURAL.yaml, and file systems allow 255 bytes.
	maxCRDName = 250
)

// API names a kind.
type API struct {
	Group, Version, Kind string
	// Plural names the resource. The default is the regular English plural of the kind, in lower case.
	Plural string
}

// Singular names the kind's controller, its package and its files.
func (a API) Singular() string { return strings.ToLower(a.Kind) }

var (
	kindForm    = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)
	versionForm = regexp.MustCompile(`^v[1-9][0-9]*((alpha|beta)[1-9][0-9]*)?$`)
	notInLabel  = regexp.MustCompile(`[^a-z0-9]+`)

	// Every scheme registers these in each group.
	everyGroupsKinds = []string{
		"APIGroup", "APIVersions", "CreateOptions", "DeleteOptions", "GetOptions", "ListOptions", "PatchOptions",
		"Status", "UpdateOptions", "WatchEvent",
	}
	// The go command or the generators treat packages of these names in a way of their own.
	specialPackages = []string{"context", "documentation", "fake", "filtered", "init", "internal", "main", "testdata"}
	// And these too, as the folder of a group.
	specialGroupPackages = []string{"api", "apis", "core", "externalversions", "factory", "vendor"}
	// These are verbs, or the subresources of a namespace, where a resource's name would stand.
	pathWords = []string{"finalize", "proxy", "status", "watch"}
	// The go command reads these as something other than a module's path.
	specialModules = []string{"C", "all", "cmd", "go", "main", "std", "tool", "toolchain", "work"}
)

// check fills in the plural, and reports every name that cannot work.
func (a *API) check() error {
	if err := errors.Join(checkGroup(a.Group), checkVersion(a.Version), checkKind(a.Kind)); err != nil {
		return err
	}
	a.Plural = cmp.Or(a.Plural, strings.ToLower(pluralize(a.Kind, regularPlurals)))
	switch {
	case len(validation.IsDNS1035Label(a.Plural)) > 0 || !isYAMLString(a.Plural):
		return fmt.Errorf("--plural %q must be a word of up to 63 lower-case letters, digits and inner hyphens, such as websites", a.Plural)
	case slices.Contains(pathWords, a.Plural):
		return fmt.Errorf("--plural %q has a meaning of its own in the API server's paths", a.Plural)
	case len(a.Plural+"."+a.Group) > maxCRDName:
		return fmt.Errorf("--group is too long: with the plural, it may have %d characters", maxCRDName)
	}
	return nil
}

func checkKind(kind string) error {
	singular := strings.ToLower(kind)
	var problem string
	switch {
	case !kindForm.MatchString(kind):
		problem = "must start with a capital and hold only ASCII letters and digits, as Website does"
	case len(kind) < 2 || len(kind) > maxKind:
		problem = fmt.Sprintf("must have from 2 to %d characters", maxKind)
	case strings.HasSuffix(kind, "List"):
		problem = "ends in List, which Kubernetes keeps for lists of objects"
	case slices.Contains(everyGroupsKinds, kind):
		problem = "is a kind that Kubernetes puts in every group"
	case token.IsKeyword(singular):
		problem = fmt.Sprintf("would need a package named %s, which is a Go keyword", singular)
	case slices.Contains(specialPackages, singular) || module.CheckImportPath(singular) != nil:
		problem = fmt.Sprintf("would need a package named %s, which Go or the generators reserve", singular)
	case singular == "shared":
		problem = "would need a controller named shared, which the metrics reserve"
	case !isYAMLString(singular):
		problem = "would not be read as text in a YAML file"
	default:
		return nil
	}
	return fmt.Errorf("--kind %q %s", kind, problem)
}

func checkGroup(group string) error {
	var problem string
	switch under := func(domain string) bool { return strings.HasSuffix("."+group, "."+domain) }; {
	case len(validation.IsDNS1123Subdomain(group)) > 0 || !strings.Contains(group, ".") || !isYAMLString(group):
		problem = "must be a domain name in lower case with at least one dot, such as web.example.com"
	case slices.ContainsFunc(strings.Split(group, "."), func(label string) bool { return len(label) > validation.DNS1123LabelMaxLength }):
		problem = "has more than 63 characters between two dots"
	case under("k8s.io") || under("kubernetes.io"):
		problem = "is reserved for APIs that the Kubernetes project has approved: use a domain of your own"
	default:
		return nil
	}
	return fmt.Errorf("--group %q %s", group, problem)
}

func checkVersion(version string) error {
	if !versionForm.MatchString(version) || len(version) > maxVersion {
		return fmt.Errorf("--version %q must have the form of v1, v1beta2 or v2alpha1", version)
	}
	return nil
}

func checkModule(name string) error {
	var invalid *module.InvalidPathError
	var problem string
	switch _, _, versioned := module.SplitPathVersion(name); {
	case errors.As(module.CheckImportPath(name), &invalid):
		problem = fmt.Sprintf("is not a module path, such as example.com/website: %v", invalid.Err)
	case len(name) > maxModule:
		problem = fmt.Sprintf("has more than %d characters", maxModule)
	case !versioned:
		problem = "ends in a major version that Go refuses: one starts at /v2"
	case slices.Contains(specialModules, name) || strings.HasPrefix(name, "cmd/") || slices.Contains(strings.Split(name, "/"), "vendor"):
		problem = "holds a name that the go command reserves"
	default:
		return nil
	}
	return fmt.Errorf("--module %q %s", name, problem)
}

// isYAMLString reports whether a word stays text without quotes, which on, null and 1.5 do not.
func isYAMLString(word string) bool {
	asJSON, err := yaml.YAMLToJSON([]byte(word))
	return err == nil && string(asJSON) == `"`+word+`"`
}

// processName makes a DNS label of a module's last element, to name the process and its namespace.
func processName(modulePath string) string {
	const suffix = "controller"
	prefix, _, _ := module.SplitPathVersion(modulePath)
	name := strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(path.Base(prefix)), "-"), "-")
	if len(name) <= validation.DNS1123LabelMaxLength && (strings.HasSuffix(name, "-operator") || strings.HasSuffix(name, "-"+suffix)) {
		return name
	}
	name = strings.TrimRight(name[:min(len(name), validation.DNS1123LabelMaxLength-len("-"+suffix))], "-")
	return strings.TrimLeft(name+"-"+suffix, "-")
}

// packageNames lists what a group's Go package could be called, best first.
func packageNames(group string) []string {
	first, _, _ := strings.Cut(group, ".")
	first = strings.ReplaceAll(first, "-", "")
	return slices.DeleteFunc([]string{first, first + "api", "api" + first}, func(name string) bool {
		return !token.IsIdentifier(name) || versionForm.MatchString(name) || module.CheckImportPath(name) != nil ||
			slices.Contains(specialPackages, name) || slices.Contains(specialGroupPackages, name)
	})
}

func public(name string) string  { return strings.ToUpper(name[:1]) + name[1:] }
func private(name string) string { return strings.ToLower(name[:1]) + name[1:] }

type pluralRule struct {
	ending *regexp.Regexp
	plural string
}

var (
	hissing    = pluralRule{regexp.MustCompile(`([sxz]|[cs]h)$`), "${1}es"}
	consonantY = pluralRule{regexp.MustCompile(`([b-df-hj-np-tv-z])y$`), "${1}ies"}

	// A resource's name is for good, so it follows a few rules that can be foreseen. The library that controller-gen
	// uses makes price of Price, repoes of Repo and podmen of Podman.
	regularPlurals = []pluralRule{
		{regexp.MustCompile(`[^aiosu]s$`), "${0}"}, // Settings and VMs are plural already.
		{regexp.MustCompile(`sis$`), "ses"},
		{regexp.MustCompile(`[SX]$`), "${0}es"},
		hissing, consonantY,
	}
	goPlurals = []pluralRule{
		{regexp.MustCompile(`^Endpoints$`), "Endpoints"},
		hissing, consonantY,
		{regexp.MustCompile(`fe?$`), "ves"},
	}
)

func pluralize(kind string, rules []pluralRule) string {
	for _, rule := range rules {
		if rule.ending.MatchString(kind) {
			return rule.ending.ReplaceAllString(kind, rule.plural)
		}
	}
	return kind + "s"
}

// GoPlural is the plural in generated Go names. injection-gen takes no exception to its rules, so this need not be
// English, nor match Plural.
func (a API) GoPlural() string { return pluralize(a.Kind, goPlurals) }
