package reconcilertest

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
)

var updateGolden = func() *bool {
	if !testing.Testing() {
		return new(bool)
	}
	return flag.Bool("update-golden", false, "write the golden files of reconcilertest tables, rather than compare with them")
}()

// candidates returns the objects that a document may mean: the one of its name, or with none all of its kind.
func (r *run) candidates(d document) ([]*object, error) {
	c := &Cluster{run: r, name: d.cluster}
	if d.GetName() == "" {
		return c.list(r.ctx, d.GroupVersionKind(), r.place(d).GetNamespace())
	}
	live, err := c.find(r.ctx, d.object)
	if live == nil {
		return nil, err
	}
	return []*object{live}, nil
}

// sides returns the two values that decide whether an object is as wanted, and that a diff shows.
func (r *run) sides(d document, live *object) (want, got any) {
	if d.exact {
		wanted := r.resolved(r.place(d))
		if d.GetName() == "" {
			wanted.SetName(live.GetName())
		}
		mask := r.mask()
		return withoutEmpty(mask.Apply(wanted)), withoutEmpty(mask.Apply(live))
	}
	want = r.translated(d.given)
	if mapping, ok := r.cluster(d.cluster).mapping(d.GroupVersionKind()); ok && !mapping.Namespaced {
		unstructured.RemoveNestedField(want.(map[string]any), "metadata", "namespace")
	}
	if metadata, ok := want.(map[string]any)["metadata"].(map[string]any); ok && len(metadata) == 0 {
		delete(want.(map[string]any), "metadata")
	}
	return want, compare.Project(want, live.Object)
}

// withoutEmpty drops the nulls and empty structs by which a Go value differs from the same object in YAML.
func withoutEmpty(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			if fields, ok := withoutEmpty(field).(map[string]any); field == nil || ok && len(fields) == 0 {
				delete(value, name)
			}
		}
	case []any:
		for _, item := range value {
			withoutEmpty(item)
		}
	}
	return value
}

func (r *run) fits(d document, live *object) bool {
	want, got := r.sides(d, live)
	return compare.Has(want, got) && (!d.exact || compare.Has(got, want))
}

func (r *run) has(docs []document) error {
	var all []*object
	var places []identity
	options := make([][]int, len(docs))
	for i, d := range docs {
		found, err := r.candidates(d)
		if err != nil {
			return err
		}
		for _, live := range found {
			at := slices.Index(places, identify(d.cluster, live))
			// Naming an object twice asks for both sets of fields, and not for two objects.
			if at < 0 || d.GetName() != "" {
				at, all, places = len(all), append(all, live), append(places, identify(d.cluster, live))
			}
			options[i] = append(options[i], at)
		}
	}
	partners := compare.Pair(len(docs), len(all), func(w, g int) bool { return slices.Contains(options[w], g) && r.fits(docs[w], all[g]) })
	var errs []error
	for i, d := range docs {
		if partners[i] >= 0 {
			continue
		}
		switch spare := slices.IndexFunc(options[i], func(g int) bool { return !slices.Contains(partners, g) }); {
		case spare >= 0:
			live := all[options[i][spare]]
			errs = append(errs, fmt.Errorf("%s differs (-want +got):\n%s", identify(d.cluster, live), compare.Objects(r.sides(d, live))))
		case len(options[i]) > 0:
			errs = append(errs, fmt.Errorf("one more %s is wanted than the %d that exist", r.place(d), len(options[i])))
		default:
			errs = append(errs, fmt.Errorf("%s does not exist", r.place(d)))
		}
	}
	return errors.Join(errs...)
}

func (r *run) absent(docs []document) error {
	var errs []error
	for _, d := range docs {
		found, err := r.candidates(d)
		errs = append(errs, err, r.checkKind(d), r.checkFields(d))
		for _, live := range found {
			if d.GetName() != "" || r.fits(d, live) {
				errs = append(errs, fmt.Errorf("%s exists, and should not", identify(d.cluster, live)))
			}
		}
	}
	return errors.Join(errs...)
}

func (r *run) golden(path string) error {
	got := r.state().String()
	if *updateGolden {
		if r.schedule.rule != "" || r.isReal() {
			return nil
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			return err
		}
		return os.WriteFile(path, []byte(got), 0o600)
	}
	want, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("%w: `go test -update-golden` writes it", err)
	}
	if diff := compare.Text(strings.ReplaceAll(strings.TrimPrefix(string(want), "\ufeff"), "\r\n", "\n"), got); diff != "" {
		return fmt.Errorf("the objects differ from %s (-want +got); `go test -update-golden` rewrites it:\n%s", path, diff)
	}
	return nil
}
