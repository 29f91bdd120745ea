package rollout

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/tools/cache"
)

// loan is the note on an existing route of what one ApplicationDeployment has changed. It is written with the change,
// so the two never disagree.
type loan struct {
	// Borrower is NAMESPACE/NAME. Unlike the UID in the annotation's key, it outlasts a restore.
	Borrower string `json:"borrower,omitempty"`
	// Canaries maps each Service that was added to its primary.
	Canaries map[string]string `json:"canaries"`
	Rules    []loanedRule      `json:"rules"`
}

// loanedRule has a rule's backendRefs.
type loanedRule struct {
	Before []any `json:"before"`
	After  []any `json:"after"`
}

const loanPrefix = "rollout.trimtab.dev/"

// loanOf returns the key of the annotation that holds an ApplicationDeployment's loan, or nothing.
func loanOf(route *unstructured.Unstructured, borrower metav1.Object) (string, loan) {
	for key, value := range route.GetAnnotations() {
		var note loan
		uid, isLoan := strings.CutPrefix(key, loanPrefix)
		if isLoan && utiljson.Unmarshal([]byte(value), &note) != nil {
			note = loan{}
		}
		if isLoan && (uid == string(borrower.GetUID()) || note.Borrower == cache.MetaObjectToName(borrower).String()) {
			return key, note
		}
	}
	return "", loan{}
}

// Backends returns the names of the Services of its own namespace that a live route leads to.
func Backends(route *unstructured.Unstructured) []string {
	var names []string
	for _, ref := range at(route.Object, "spec", "rules", "backendRefs") {
		if a := backendOf(address{namespace: route.GetNamespace()}, ref); a.namespace == route.GetNamespace() {
			names = append(names, a.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Borrow returns an existing route that sends weight percent of each Service's requests to its canary. route is what
// [PutBack] returned, and canaries are the live copies by their primaries' names.
func Borrow(route *unstructured.Unstructured, borrower metav1.Object, canaries map[string]*unstructured.Unstructured, weight int32) (*unstructured.Unstructured, error) {
	if weight == 0 || len(canaries) == 0 {
		return route, nil
	}
	p, note := &pair{candidate: objects{}, copied: map[address]bool{}}, loan{Borrower: cache.MetaObjectToName(borrower).String(), Canaries: map[string]string{}}
	for name, service := range canaries {
		a := address{serviceKind, route.GetNamespace(), name}
		p.candidate[a], p.copied[a], note.Canaries[CanaryName(name)] = service, true, name
	}
	out, err := p.split(address{routeKind, route.GetNamespace(), route.GetName()}, route, int64(weight))
	if err != nil {
		return nil, err
	}
	rules := at(route.Object, "spec", "rules")
	for i, rule := range at(out.Object, "spec", "rules") {
		if before, after := backendsOf(rules[i]), backendsOf(rule); len(after) != len(before) {
			note.Rules = append(note.Rules, loanedRule{before, after})
		}
	}
	data, err := json.Marshal(note)
	if err != nil {
		return nil, err
	}
	return out, unstructured.SetNestedField(out.Object, string(data), "metadata", "annotations", loanPrefix+string(borrower.GetUID()))
}

// PutBack returns a live route without what [Borrow] did to it. A rule that was edited meanwhile keeps the edit, and
// each canary's weight in it goes to its primary.
func PutBack(route *unstructured.Unstructured, borrower metav1.Object) *unstructured.Unstructured {
	out, annotations := route.DeepCopy(), route.GetAnnotations()
	key, note := loanOf(route, borrower)
	if key == "" {
		return out
	}
	if delete(annotations, key); len(annotations) == 0 {
		annotations = nil
	}
	out.SetAnnotations(annotations)
	for _, rule := range at(out.Object, "spec", "rules") {
		if i := slices.IndexFunc(note.Rules, func(r loanedRule) bool { return reflect.DeepEqual(r.After, backendsOf(rule)) }); i >= 0 {
			rule["backendRefs"] = note.Rules[i].Before
			note.Rules = slices.Delete(note.Rules, i, i+1)
		} else if backendsOf(rule) != nil {
			rule["backendRefs"] = note.fold(address{namespace: route.GetNamespace()}, at(rule, "backendRefs"))
		}
	}
	return out
}

func (l loan) fold(route address, refs []fields) []any {
	kept := []any{}
	for _, ref := range refs {
		a := backendOf(route, ref)
		primary, added := l.Canaries[a.name]
		if !added || a.namespace != route.namespace {
			kept = append(kept, ref)
			continue
		}
		a.name = primary
		if i := slices.IndexFunc(refs, func(other fields) bool { return backendOf(route, other) == a }); i >= 0 {
			refs[i]["weight"] = min(maxWeight, number(refs[i], "weight", 1)+number(ref, "weight", 1))
		} else {
			ref["name"] = primary
			kept = append(kept, ref)
		}
	}
	return kept
}

func backendsOf(rule fields) []any {
	refs, _ := rule["backendRefs"].([]any)
	return refs
}
