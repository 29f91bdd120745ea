package offline

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/trimtab-dev/trimtab/internal/cli/convert"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// SystemNamespace holds the definitions that every namespace can use.
const SystemNamespace = "trimtab-system"

// Input is a set of documents, as if applied to an empty cluster. It is not safe for concurrent use.
type Input struct {
	// Instances are the Applications and bindings, in order.
	Instances []*Instance
	// Warnings grow as the input is used. None is repeated.
	Warnings []string

	namespace   string
	instances   map[address]*Instance
	definitions map[address][]*definition
	configMaps  []*corev1.ConfigMap
	secrets     []*corev1.Secret
	crds        []*unstructured.Unstructured
	warned      map[string]bool
}

// address has no namespace if neither the document nor the caller gave one.
type address struct{ kind, namespace, name string }

// Instance is an Application or a binding.
type Instance struct {
	// Index is the document's place in the input.
	Index           int
	Document        manifest.Document
	Namespace, Name string

	// One of these is set.
	application *v1alpha1.Application
	binding     *v1alpha1.ApplicationBinding
}

func (i *Instance) kind() string { return i.Document.Unstructured().GetKind() }

func (i *Instance) String() string { return i.kind() + " " + i.Name }

// Load reads documents, putting those that name no namespace in the given one. If that is empty too they are in
// "default", but are also found from other namespaces. For each document it returns nil, or why it is left out.
func Load(documents []manifest.Document, namespace string) (*Input, []error) {
	in := &Input{
		namespace: namespace, instances: map[address]*Instance{}, definitions: map[address][]*definition{}, warned: map[string]bool{},
	}
	var errs []error
	others := map[string]int{}
	for index, doc := range documents {
		var err error
		switch kind := doc.Unstructured().GroupVersionKind().GroupKind(); {
		case kind.Group == v1alpha1.SchemeGroupVersion.Group:
			err = in.addOwn(index, doc, kind.Kind)
		case convert.IsDefinition(doc):
			err = in.addVela(doc)
		case kind == schema.GroupKind{Kind: "ConfigMap"}:
			in.configMaps = appendDecoded(in, in.configMaps, doc)
		case kind == schema.GroupKind{Kind: "Secret"}:
			in.secrets = appendDecoded(in, in.secrets, doc)
		case kind == crdKind:
			in.crds = append(in.crds, doc.Unstructured())
		case kind.Group == "core.oam.dev" && strings.HasPrefix(kind.Kind, "Application"):
			in.warn(doc, "%s is not rendered: pass the file through 'trimtab convert' first", kind)
		default:
			others[kind.String()]++
		}
		errs = append(errs, err)
	}
	if len(others) > 0 {
		var counts []string
		for _, kind := range slices.Sorted(maps.Keys(others)) {
			counts = append(counts, fmt.Sprintf("%d %s", others[kind], kind))
		}
		in.note("passed over, having no components: " + strings.Join(counts, ", "))
	}
	return in, errs
}

func (in *Input) addOwn(index int, doc manifest.Document, kind string) (err error) {
	at := in.addressOf(doc)
	i := &Instance{Index: index, Document: doc, Namespace: cmp.Or(at.namespace, corev1.NamespaceDefault), Name: at.name}
	switch kind {
	case string(render.ComponentKind), string(render.TraitKind):
		return in.addDefinition(doc)
	case "Application":
		i.application, err = decode[v1alpha1.Application](doc)
	case "ApplicationBinding":
		i.binding, err = decode[v1alpha1.ApplicationBinding](doc)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	if i.Name == "" {
		return doc.Errorf([]string{"metadata"}, "the %s needs a name, since its objects are named after it", kind)
	}
	earlier := cmp.Or(in.instances[at], in.instances[address{kind, i.Namespace, i.Name}])
	if floating := in.instances[address{kind, "", i.Name}]; floating != nil && floating.Namespace == i.Namespace {
		earlier = floating
	}
	switch {
	case earlier == nil:
		in.instances[at], in.Instances = i, append(in.Instances, i)
	case !reflect.DeepEqual(earlier.Document.Object, doc.Object):
		return doc.Errorf(nil, "%s is also at %s:%d, and they differ", i, earlier.Document.File, earlier.Document.Line)
	}
	return nil
}

func (in *Input) addressOf(doc manifest.Document) address {
	u := doc.Unstructured()
	return address{u.GetKind(), cmp.Or(u.GetNamespace(), in.namespace), u.GetName()}
}

// decode ignores status, as applying a file does.
func decode[T any](doc manifest.Document) (*T, error) {
	object, out := maps.Clone(doc.Object), new(T)
	delete(object, "status")
	data, err := json.Marshal(object)
	if err == nil {
		err = kjson.Unmarshal(data, out)
	}
	if err != nil {
		return nil, doc.Errorf(nil, "%w", err)
	}
	return out, nil
}

// appendDecoded only warns of a fault, since most ConfigMaps and Secrets have nothing to do with a chart.
func appendDecoded[T any](in *Input, list []*T, doc manifest.Document) []*T {
	object, err := decode[T](doc)
	if err != nil {
		in.note(err.Error())
		return list
	}
	return append(list, object)
}

func (in *Input) warn(doc manifest.Document, format string, args ...any) {
	in.note(doc.Errorf(nil, format, args...).Error())
}

func (in *Input) note(text string) {
	if !in.warned[text] {
		in.warned[text], in.Warnings = true, append(in.Warnings, text)
	}
}

// Definition returns the definition that a document holds, if it was usable.
func (in *Input) Definition(doc manifest.Document) (render.Definition, bool) {
	for _, d := range in.definitions[in.addressOf(doc)] {
		if d.refused == "" && d.document.File == doc.File && d.document.Line == doc.Line {
			return d.Definition, true
		}
	}
	return render.Definition{}, false
}

// applicationOf returns the instance itself, or a binding's Application. It is nil if that is not in the input.
func (in *Input) applicationOf(i *Instance) *Instance {
	if i.binding == nil {
		return i
	}
	name := i.binding.Spec.Application
	return cmp.Or(in.instances[address{"Application", i.Namespace, name}], in.instances[address{"Application", "", name}])
}

// Select returns the instances that names pick, or all of them if there is no name. A name is NAME, application/NAME or
// binding/NAME. That of a bindingsOnly Application also picks its bindings.
func (in *Input) Select(names ...string) ([]*Instance, error) {
	if len(in.Instances) == 0 {
		return nil, errors.New("the input holds no Application or ApplicationBinding of trimtab.dev")
	}
	if len(names) == 0 {
		return in.Instances, nil
	}
	picked := map[*Instance]bool{}
	for _, name := range names {
		found := false
		for _, i := range in.Instances {
			if app := in.applicationOf(i); i.answersTo(name) || app != nil && app.application.Spec.BindingsOnly && app.answersTo(name) {
				picked[i], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("the input holds no Application or ApplicationBinding %q", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(in.Instances), func(i *Instance) bool { return !picked[i] }), nil
}

func (i *Instance) answersTo(name string) bool {
	kind, rest, qualified := strings.Cut(name, "/")
	if !qualified {
		return name == i.Name
	}
	return rest == i.Name && (strings.EqualFold(kind, i.kind()) || strings.EqualFold("Application"+kind, i.kind()))
}
