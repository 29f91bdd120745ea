// Package roundtrip checks that a converter loses nothing: random objects of each version go to each other version and
// back, through the pruning and defaulting of both schemas.
//
// The objects are seeded, so a result repeats. A value that the schema or the first conversion refuses is left out,
// since admission may well keep it from ever being stored.
package roundtrip

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
)

const (
	// rounds is how many objects go each way between two versions, and maxTries how often each may be refused.
	rounds   = 12
	maxTries = 200
	// maxLosses is how many fields a report names.
	maxLosses = 10
)

type object = unstructured.Unstructured

// Check returns what is wrong with a converter. Among known it looks for the kind's CRD, and for objects of the kind to
// build on, which get past rules that no random object meets.
func Check(ctx context.Context, converter *webhook.Converter, known []*unstructured.Unstructured) error {
	server := apiserver.New(apiserver.Options{})
	defer server.Close()
	schemas, err := install(server, converter, known)
	if err != nil {
		return err
	}
	var trips []*trip
	for _, from := range converter.Versions() {
		for _, via := range converter.Versions() {
			if from != via && (schemas == nil || schemas[from] != nil && schemas[via] != nil) {
				trips = append(trips, &trip{ctx: ctx, converter: converter, server: server, from: from, via: via})
			}
		}
	}
	errs := make([]error, len(trips))
	// What one trip converted may give another, on which no object could set out, something to build on.
	for range 2 {
		for i, t := range trips {
			if t.arrived != nil {
				continue
			}
			errs[i] = t.check(schemas[t.from], known)
			if t.arrived != nil {
				known = append(slices.Clone(known), t.arrived)
			}
		}
	}
	return errors.Join(errs...)
}

// install serves every version of the kind's CRD, and returns their schemas. They are nil if there is no CRD.
func install(server *apiserver.Server, converter *webhook.Converter, known []*object) (map[string]*schema, error) {
	for _, obj := range slices.Backward(known) {
		var crd apiextensionsv1.CustomResourceDefinition
		if obj.GetKind() != "CustomResourceDefinition" || runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &crd) != nil ||
			crd.Spec.Group != converter.Kind.Group || crd.Spec.Names.Kind != converter.Kind.Kind {
			continue
		}
		schemas := map[string]*schema{}
		for i, version := range crd.Spec.Versions {
			if converter.Types[version.Name] == nil && (version.Served || version.Storage) {
				return nil, fmt.Errorf("the CRD %s has the version %s, and %s converts only %v", crd.Name, version.Name, converter.Name, converter.Versions())
			}
			if crd.Spec.Versions[i].Served = true; version.Schema != nil {
				schemas[version.Name] = version.Schema.OpenAPIV3Schema
			}
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&crd)
		if err == nil {
			_, err = server.Seed(&object{Object: fields})
		}
		return schemas, err
	}
	return nil, nil
}

// trip is the way from one version to another, and back.
type trip struct {
	ctx       context.Context
	converter *webhook.Converter
	server    *apiserver.Server
	from, via string
	// arrived is the first object that got there.
	arrived *object
}

// refusal is why an object cannot set out, which is no fault of the converter's.
type refusal struct{ error }

func (t *trip) check(s *schema, known []*object) error {
	bases := t.examples(known)
	var refused error
	for round := range rounds {
		g := generator{rand: rand.New(rand.NewPCG(uint64(round), 0)), optional: []float64{1, 0, .5, .8}[round%4]}
		random, _ := g.value(t.converter.Types[t.from], s, 0).(map[string]any)
		base := map[string]any{}
		if len(bases) > 0 {
			base = runtime.DeepCopyJSON(bases[round%len(bases)])
		}
		for _, name := range []string{"apiVersion", "kind", "metadata"} {
			delete(random, name)
			delete(base, name)
		}
		var failure error
		tries := 0
		graft(base, random, func() bool {
			if tries++; tries > maxTries || failure != nil {
				return false
			}
			err := t.travel(base)
			if r, ok := errors.AsType[refusal](err); ok {
				refused = r.error
				return false
			}
			failure = err
			return true
		})
		if failure != nil {
			return fmt.Errorf("a %s does not survive %s to %s and back:\n%w", t.converter.Kind.Kind, t.from, t.via, failure)
		}
	}
	if t.arrived == nil && refused != nil {
		return fmt.Errorf("no random %s could be converted from %s to %s, so give the first row a valid one to start from: %w", t.converter.Kind.Kind, t.from, t.via, refused)
	}
	return nil
}

// examples returns the known objects of the kind that can set out, in the first version.
func (t *trip) examples(known []*object) (all []map[string]any) {
	for _, obj := range known {
		if obj.GroupVersionKind().GroupKind() != t.converter.Kind {
			continue
		}
		if example, err := t.convert(obj, t.from); err == nil && !errors.As(t.travel(example.Object), &refusal{}) {
			all = append(all, example.Object)
		}
	}
	return all
}

// graft moves into base as much of random as accept lets stand: everything at once, or else field by field.
func graft(base, random map[string]any, accept func() bool) {
	was := maps.Clone(base)
	clear(base)
	maps.Copy(base, random)
	if accept() {
		return
	}
	clear(base)
	maps.Copy(base, was)
	for _, name := range slices.Sorted(maps.Keys(random)) {
		old, had := base[name]
		inner, isObject := random[name].(map[string]any)
		if oldInner, ok := old.(map[string]any); ok && isObject {
			graft(oldInner, inner, accept)
			continue
		}
		if isObject {
			grown := map[string]any{}
			base[name] = grown
			graft(grown, inner, accept)
			if len(grown) > 0 {
				continue
			}
		} else if base[name] = random[name]; accept() {
			continue
		}
		if delete(base, name); had {
			base[name] = old
		}
	}
}

// travel takes one object there and back.
func (t *trip) travel(fields map[string]any) error {
	start := &object{Object: maps.Clone(fields)}
	start.SetGroupVersionKind(t.converter.Kind.WithVersion(t.from))
	start.Object["metadata"] = map[string]any{"name": "random", "labels": map[string]any{"a": "b"}, "annotations": map[string]any{"c": "d"}}
	start, err := t.canonical(start)
	if err != nil {
		return refusal{err}
	}
	there, err := t.convert(start, t.via)
	if _, panicked := errors.AsType[*webhook.PanicError](err); err != nil && !panicked {
		return refusal{err}
	}
	var back *object
	if err == nil {
		t.arrived = cmp.Or(t.arrived, there)
		back, err = t.convert(there, t.from)
	}
	if err != nil {
		data, _ := json.Marshal(start.Object) // Decoded JSON always encodes.
		return fmt.Errorf("  %w\n  the object: %.2000s", err, data)
	}
	lost := losses("", start.Object, back.Object)
	if len(lost) == 0 {
		return nil
	}
	if len(lost) > maxLosses {
		lost = append(lost[:maxLosses], fmt.Sprintf("and %d more", len(lost)-maxLosses))
	}
	return fmt.Errorf("  %s\n  convert each both ways, or if %s has no such field, keep it in an annotation, as conversion.Stash does", strings.Join(lost, "\n  "), t.via)
}

// canonical returns an object as its Go type writes it and the API server stores it, or why they would refuse it.
func (t *trip) canonical(obj *object) (*object, error) {
	obj, _ = t.server.Normalize(obj) // Its defaults must pass through the type too.
	typed := reflect.New(t.converter.Types[t.from]).Interface()
	data, err := json.Marshal(obj.Object)
	if err == nil {
		err = kjson.Unmarshal(data, typed)
	}
	if err == nil {
		data, err = json.Marshal(typed)
	}
	out := &object{}
	if err == nil {
		err = out.UnmarshalJSON(data)
	}
	if err != nil {
		return nil, err
	}
	return t.server.Normalize(out)
}

func (t *trip) convert(obj *object, version string) (*object, error) {
	data, err := json.Marshal(obj.Object)
	if err == nil {
		data, err = t.converter.To(t.ctx, data, version)
	}
	out := &object{}
	if err == nil {
		err = out.UnmarshalJSON(data)
	}
	if err != nil {
		return nil, err
	}
	out, _ = t.server.Normalize(out) // The API server does not validate what a conversion returns.
	return out, nil
}

// losses describes the values of before that after lacks, or has otherwise. Fields that only after has are defaults.
func losses(path string, before, after any) (lost []string) {
	switch before := before.(type) {
	case nil:
		return nil
	case map[string]any:
		after, _ := after.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(before)) {
			lost = append(lost, losses(strings.TrimPrefix(path+"."+name, "."), before[name], after[name])...)
		}
		return lost
	case []any:
		after, _ := after.([]any)
		if len(before) != len(after) {
			return []string{fmt.Sprintf("%s had %d items, and came back with %d", path, len(before), len(after))}
		}
		for i := range before {
			lost = append(lost, losses(fmt.Sprintf("%s[%d]", path, i), before[i], after[i])...)
		}
		return lost
	}
	switch {
	case after == nil:
		return []string{fmt.Sprintf("%s was %#v, and is lost", path, before)}
	case !reflect.DeepEqual(before, after):
		return []string{fmt.Sprintf("%s was %#v, and came back as %#v", path, before, after)}
	}
	return nil
}
