package offline

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/cli/convert"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/builtin"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// Why a type gives no definition, or a binding no Application.
const (
	// NotInInput is something that a cluster may well have.
	NotInInput render.Reason = "NotInInput"
	// Misspelt is a type that is not in the input, but nearly.
	Misspelt render.Reason = "Misspelt"
)

// definition is one version of a definition. Its faults matter only if it is used.
type definition struct {
	render.Definition
	document manifest.Document
	version  string
	refused  string
	warnings []string
}

func (in *Input) addDefinition(doc manifest.Document) (err error) {
	var object metav1.Object
	at := in.addressOf(doc)
	if at.kind == string(render.TraitKind) {
		object, err = decode[v1alpha1.TraitDefinition](doc)
	} else {
		object, err = decode[v1alpha1.ComponentDefinition](doc)
	}
	if err != nil {
		// It still hides a built-in of its name.
		in.definitions[at] = append(in.definitions[at], &definition{document: doc, refused: err.Error()})
		return err
	}
	return in.addVersion(at, object, &definition{document: doc})
}

func (in *Input) addVela(doc manifest.Document) error {
	object, findings, err := convert.Definition(doc)
	if err != nil {
		return err
	}
	at, d := in.addressOf(doc), &definition{document: doc}
	if at.namespace == "vela-system" {
		at.namespace = SystemNamespace
	}
	for _, f := range findings {
		if f.Severity == convert.Refused {
			d.refused = f.String()
		} else if f.Severity != convert.Note {
			d.warnings = append(d.warnings, f.String())
		}
	}
	return in.addVersion(at, object, d)
}

func (in *Input) addVersion(at address, object metav1.Object, d *definition) error {
	switch o := object.(type) {
	case *v1alpha1.ComponentDefinition:
		d.Definition, d.version = render.OfComponent(o), o.Spec.Version
	case *v1alpha1.TraitDefinition:
		d.Definition, d.version = render.OfTrait(o), o.Spec.Version
	}
	d.Namespace = cmp.Or(at.namespace, corev1.NamespaceDefault)
	for _, earlier := range in.definitions[at] {
		switch {
		case earlier.version != d.version:
		case reflect.DeepEqual(earlier.Definition, d.Definition):
			return nil
		default:
			return d.document.Errorf(nil, "%s %s is also at %s:%d, and they differ: remove one, or give each its own spec.version",
				at.kind, at.name, earlier.document.File, earlier.document.Line)
		}
	}
	in.definitions[at] = append(in.definitions[at], d)
	return nil
}

// lookup finds types for one namespace. Its errors are [*render.Error].
func (in *Input) lookup(namespace string) revision.Lookup {
	return func(kind render.Kind, typ string) (render.Definition, error) {
		if _, name, held := revision.Held(typ); held {
			return render.Definition{}, render.Errorf(NotInInput, "type %q is taken from revision %s, which only the cluster has", typ, name)
		}
		name, pin, pinned := strings.Cut(typ, "@")
		for _, where := range []string{namespace, "", SystemNamespace} {
			versions := in.definitions[address{string(kind), where, name}]
			if len(versions) == 0 {
				continue
			}
			d := versions[len(versions)-1]
			if pinned {
				if d = in.pinned(versions, pin); d == nil {
					return render.Definition{}, render.Errorf(NotInInput, "the input has no version %q of %s %q", pin, kind, name)
				}
			}
			if where == "" && namespace != d.Namespace {
				in.warn(d.document, "%s %s names no namespace: apply it in %s or %s", kind, name, namespace, SystemNamespace)
			}
			return in.use(d)
		}
		d, found := builtin.Lookup(kind, name)
		switch {
		case !found:
			return d, in.notFound(kind, namespace, name)
		case pinned:
			return render.Definition{}, render.Errorf(NotInInput, "%s %q is built in and has no version %q: write the type as %q", kind, name, pin, name)
		}
		return d, nil
	}
}

func (in *Input) use(d *definition) (render.Definition, error) {
	if d.refused != "" {
		return render.Definition{}, render.Errorf(render.InvalidTemplate, "its definition cannot be used: %s", d.refused)
	}
	for _, warning := range d.warnings {
		in.note(warning)
	}
	return d.Definition, nil
}

// pinned finds a version by its digest or its name. A bare number is as a cluster's export says, and otherwise counts
// the versions of the input.
func (in *Input) pinned(versions []*definition, pin string) *definition {
	var counted *definition
	_, digest := revision.SplitPin(pin)
	for i, d := range versions {
		latest, _, _ := unstructured.NestedString(d.document.Object, "status", "latestVersion")
		named := revision.Ordinal(pin) == 0 && d.version != "" && strings.TrimPrefix(d.version, "v") == strings.TrimPrefix(pin, "v")
		if named || latest != "" && latest == pin || digest == (revision.Version{Definition: d.Definition}).Digest() {
			return d
		}
		if latest == "" && revision.Pin(int64(i+1)) == pin {
			counted = d
		}
	}
	if counted != nil {
		in.warn(counted.document, "this is taken for %[1]s@%[2]s, but a cluster numbers versions by its own history: to pin this content, write %[1]s@%[3]s",
			counted.Name, pin, revision.Version{Definition: counted.Definition}.PinAt(revision.Ordinal(pin)))
	}
	return counted
}

func (in *Input) notFound(kind render.Kind, namespace, name string) error {
	var near, elsewhere []string
	consider := func(at address) {
		switch {
		case at.kind != string(kind):
		case at.name == name:
			elsewhere = append(elsewhere, at.namespace)
		case oneSlipApart(strings.ToLower(name), at.name):
			near = append(near, at.name)
		}
	}
	for at := range in.definitions {
		consider(at)
	}
	for _, d := range builtin.All() {
		consider(address{kind: string(d.Kind), name: d.Name})
	}
	absent := fmt.Sprintf("there is no %s %q in namespace %s, in %s or among the built-ins", kind, name, namespace, SystemNamespace)
	switch {
	case len(elsewhere) > 0:
		return render.Errorf(NotInInput, "%s; the input has one in namespace %s", absent, slices.Min(elsewhere))
	case len(near) > 0:
		return render.Errorf(Misspelt, "%s; did you mean %q?", absent, slices.Min(near))
	}
	return render.Errorf(NotInInput, "%s; give its file with -f", absent)
}

// oneSlipApart allows one letter added, dropped or changed, or two neighbours swapped.
func oneSlipApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && b == string([]byte{a[1], a[0]})
}
