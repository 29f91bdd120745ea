package roundtrip

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
)

// job is both versions.
type job struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              jobSpec `json:"spec"`
}

type jobSpec struct {
	Schedule string             `json:"schedule,omitempty"`
	Mode     string             `json:"mode,omitempty"`
	Zone     string             `json:"zone,omitempty"`
	Replicas *int32             `json:"replicas,omitempty"`
	Memory   *resource.Quantity `json:"memory,omitempty"`
	Timeout  *metav1.Duration   `json:"timeout,omitempty"`
	Steps    []jobSpec          `json:"steps,omitempty"`
}

const (
	properties = `{schedule: {type: string}, mode: {type: string, enum: [Fast, Safe]}, zone: {type: string, pattern: '^(eu|us)-[0-9]{2}$'},
    replicas: {type: integer, default: 1}, memory: {x-kubernetes-int-or-string: true}, timeout: {type: string},
    steps: {type: array, items: {type: object, properties: {zone: {type: string}}}}}`
	version = `
  - {name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, required: [schedule], properties: %s}}}}}`
	header = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: jobs.a.b}
spec:
  group: a.b
  scope: Namespaced
  names: {kind: Job, plural: jobs}
  versions:`
)

func TestCheck(t *testing.T) {
	crdWith := func(v2 string) string {
		return header + fmt.Sprintf(version, "v1", true, properties) + fmt.Sprintf(version, "v2", false, v2)
	}
	crd := crdWith(properties)
	const example = `{apiVersion: a.b/v2, kind: Job, metadata: {name: a}, spec: {schedule: "@daily"}}`
	keep := func(*jobSpec) error { return nil }
	parse := func(s *jobSpec) error {
		if !strings.HasPrefix(s.Schedule, "@") {
			return errors.New("bad schedule")
		}
		return nil
	}
	for name, tc := range map[string]struct {
		convert func(*jobSpec) error
		known   []string
		want    string
	}{
		"nothing is lost":             {keep, []string{crd}, ""},
		"nothing is lost with no CRD": {keep, nil, ""},
		"a field is dropped":          {func(s *jobSpec) error { s.Timeout = nil; return nil }, nil, "spec.timeout was"},
		"one value of an enum":        {func(s *jobSpec) error { s.Mode = strings.Replace(s.Mode, "Safe", "Fast", 1); return nil }, []string{crd}, `spec.mode was "Safe", and came back as "Fast"`},
		"a field with a pattern":      {func(s *jobSpec) error { s.Zone = ""; return nil }, []string{crd}, "spec.zone was"},
		"the end of a list":           {func(s *jobSpec) error { s.Steps = s.Steps[:min(1, len(s.Steps))]; return nil }, []string{crd}, "items, and came back with 1"},
		"an optional field is needed": {func(s *jobSpec) error { s.Timeout = new(*s.Timeout); return nil }, []string{crd}, "nil pointer"},
		"a zero becomes the default": {func(s *jobSpec) error {
			if *s.Replicas == 0 {
				s.Replicas = nil
			}
			return nil
		}, []string{crd}, "spec.replicas was 0, and came back as 1"},
		"the other schema prunes it":   {keep, []string{crdWith(strings.Replace(properties, "timeout", "deadline", 1))}, "spec.timeout was"},
		"a version has no conversion":  {keep, []string{crd + fmt.Sprintf(version, "v3", false, properties)}, "has the version v3"},
		"no random object is accepted": {parse, []string{crd}, "give the first row a valid one to start from"},
		"an example is built on":       {parse, []string{crd, example}, ""},
		"a loss beside a parsed field": {func(s *jobSpec) error { s.Memory = nil; return parse(s) }, []string{crd, example}, "spec.memory was"},
	} {
		known := make([]*object, len(tc.known))
		for i, text := range tc.known {
			known[i] = &object{}
			if err := yaml.Unmarshal([]byte(text), known[i]); err != nil {
				t.Fatal(err)
			}
		}
		err := Check(t.Context(), &webhook.Converter{
			Kind: kschema.GroupKind{Group: "a.b", Kind: "Job"}, Types: map[string]reflect.Type{"v1": reflect.TypeFor[job](), "v2": reflect.TypeFor[job]()},
			Convert: func(_ context.Context, data []byte, _, to string) ([]byte, error) {
				var j job
				if err := json.Unmarshal(data, &j); err != nil {
					return nil, err
				}
				if err := tc.convert(&j.Spec); err != nil {
					return nil, err
				}
				j.APIVersion = "a.b/" + to
				return json.Marshal(j)
			},
		}, known)
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got the error %v, want %q", name, err, tc.want)
		}
	}
}
