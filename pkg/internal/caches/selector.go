package caches

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// separator cannot occur in a label's key or value.
const separator = "\x00"

// shape is the part of a selector that a map can answer: the keys that it pins, and the combinations of values that
// it allows them. Objects and readers are both indexed by it, and a match is then checked against the whole selector.
type shape struct {
	// keys is joined by the separator, and empty if the selector pins none.
	keys   string
	values []string
}

// labelSelection is a selector that is prepared for reads.
type labelSelection struct {
	selector labels.Selector
	shape
}

// maxCombinations bounds how many index entries one selector takes.
const maxCombinations = 64

func shapeOf(selector labels.Selector) shape {
	requirements, _ := selector.Requirements()
	var keys []string
	values := []string{""}
	for _, r := range requirements {
		op := r.Operator()
		if op != selection.Equals && op != selection.DoubleEquals && op != selection.In || slices.Contains(keys, r.Key()) {
			continue
		}
		allowed := r.Values().List()
		if len(values)*len(allowed) > maxCombinations {
			continue
		}
		keys = append(keys, r.Key())
		longer := make([]string, 0, len(values)*len(allowed))
		for _, prefix := range values {
			for _, value := range allowed {
				longer = append(longer, prefix+separator+value)
			}
		}
		values = longer
	}
	return shape{strings.Join(keys, separator), values}
}

// valueOf is the combination that a set of labels has for a shape's keys, if it has them all.
func valueOf(keys string, set map[string]string) (string, bool) {
	if keys == "" {
		return "", true
	}
	var combination string
	for key := range strings.SplitSeq(keys, separator) {
		value, ok := set[key]
		if !ok {
			return "", false
		}
		combination += separator + value
	}
	return combination, true
}
