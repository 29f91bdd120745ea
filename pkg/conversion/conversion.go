package conversion

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Object is a pointer to a struct that embeds metav1.ObjectMeta.
type Object interface {
	reconciler.Object
	metav1.ObjectMetaAccessor
}

// Pair is the conversions between two versions of a kind. [Between] makes one.
type Pair struct{ steps [2]step }

// step converts in one direction.
type step struct {
	from, to reflect.Type
	// convert is nil if the function is.
	convert func(from, to Object) error
}

// Between pairs the functions that convert each way. A function fills in to, which starts with a copy of the metadata
// and nothing else. Of that it may change only labels and annotations.
//
// The functions are called concurrently, also with objects that no admission handler has seen, and during a
// server-side apply with objects that lack required fields. An error fails the whole request, which for a list means
// that one object hides all the others: leave validation to the schema and to admission.
func Between[A, B Object](forward func(from A, to B) error, back func(from B, to A) error) Pair {
	return Pair{[2]step{stepOf(forward), stepOf(back)}}
}

func stepOf[From, To Object](convert func(From, To) error) step {
	s := step{from: reflect.TypeFor[From](), to: reflect.TypeFor[To]()}
	if convert != nil {
		s.convert = func(from, to Object) error { return convert(from.(From), to.(To)) }
	}
	return s
}

// Define names the conversion of one kind, to run under sharedmain or in a table beside controllers. The pairs must
// connect all its versions in exactly one way: each with one hub, or each with the next. A version comes from the
// type's GetGroupVersionKind method, or else from client-go's scheme.
func Define(name string, pairs ...Pair) controller.Definition {
	return host.Define[controller.Definition](name, func(scope *host.Scope) error {
		g, err := newGraph(pairs, func(obj Object) (schema.GroupVersionKind, error) { return scope.KindOf(obj) })
		if err != nil {
			return err
		}
		if other := scope.ConverterOf(g.kind); other != nil {
			return fmt.Errorf("%s already converts %s: give all its pairs to one Define", other.Name, g.kind)
		}
		scope.AddConverter(webhook.Converter{Kind: g.kind, Types: g.types, Convert: g.convert})
		return nil
	})
}

// graph is the versions of a kind, and the ways between them.
type graph struct {
	kind  schema.GroupKind
	types map[string]reflect.Type
	// routes has the steps from each version to each other.
	routes map[string]map[string][]step
}

func newGraph(pairs []Pair, kindOf func(Object) (schema.GroupVersionKind, error)) (*graph, error) {
	if len(pairs) == 0 {
		return nil, errors.New("there is nothing to convert: pass conversion.Between")
	}
	g := &graph{types: map[string]reflect.Type{}, routes: map[string]map[string][]step{}}
	for _, pair := range pairs {
		var versions [2]string
		for i, s := range pair.steps {
			if s.convert == nil || s.from.Kind() != reflect.Pointer {
				return nil, errors.New("a pair needs two functions of pointers to structs: make it with conversion.Between")
			}
			kind, err := kindOf(newObject(s.from.Elem()))
			if err == nil {
				err = g.addVersion(kind, s.from.Elem())
			}
			if err != nil {
				return nil, err
			}
			versions[i] = kind.Version
		}
		if err := g.connect(versions[0], versions[1], pair); err != nil {
			return nil, err
		}
	}
	if len(pairs) != len(g.types)-1 {
		return nil, fmt.Errorf("the %d pairs do not connect all %d versions of %s", len(pairs), len(g.types), g.kind)
	}
	return g, nil
}

func (g *graph) addVersion(kind schema.GroupVersionKind, goType reflect.Type) error {
	if g.kind.Empty() {
		g.kind = kind.GroupKind()
	}
	known := g.types[kind.Version]
	switch {
	case kind.GroupKind() != g.kind:
		return fmt.Errorf("%v is a %s, not a %s: each kind needs a Define of its own", goType, kind.GroupKind(), g.kind)
	case known == nil:
		g.types[kind.Version], g.routes[kind.Version] = goType, map[string][]step{kind.Version: nil}
	case known != goType:
		return fmt.Errorf("%v and %v both say that they are version %s", known, goType, kind.Version)
	}
	return nil
}

// connect joins all the versions that a reaches with all those that b does.
func (g *graph) connect(a, b string, pair Pair) error {
	if _, connected := g.routes[a][b]; connected {
		return fmt.Errorf("there is already a way from %s to %s", a, b)
	}
	nearA, nearB := slices.Collect(maps.Keys(g.routes[a])), slices.Collect(maps.Keys(g.routes[b]))
	for _, x := range nearA {
		for _, y := range nearB {
			g.routes[x][y] = slices.Concat(g.routes[x][a], pair.steps[:1], g.routes[b][y])
			g.routes[y][x] = slices.Concat(g.routes[y][b], pair.steps[1:], g.routes[a][x])
		}
	}
	return nil
}

func (g *graph) convert(_ context.Context, data []byte, from, to string) ([]byte, error) {
	obj := newObject(g.types[from])
	if err := kjson.Unmarshal(data, obj); err != nil {
		return nil, err
	}
	for _, s := range g.routes[from][to] {
		next := newObject(s.to.Elem())
		metadataOf(obj).DeepCopyInto(metadataOf(next))
		if err := s.convert(obj, next); err != nil {
			return nil, err
		}
		obj = next
	}
	obj.GetObjectKind().SetGroupVersionKind(g.kind.WithVersion(to))
	return json.Marshal(obj)
}

func newObject(structType reflect.Type) Object { return reflect.New(structType).Interface().(Object) }

func metadataOf(obj Object) *metav1.ObjectMeta { return obj.GetObjectMeta().(*metav1.ObjectMeta) }
