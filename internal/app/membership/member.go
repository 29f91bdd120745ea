package membership

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/health"
)

// Ref names an object.
type Ref struct {
	schema.GroupKind
	Namespace, Name string
}

func (r Ref) String() string { return r.Kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/") }

// Member is a selected object.
type Member struct {
	Ref
	Health health.Result
	// Object is shared with the cache. It is nil for a member that is only remembered, since its kind cannot be read.
	Object metav1.Object
	// Component is set for an object that one has made, and Cluster for one in a Target's cluster.
	Component, Cluster string
	// Canary is set for an object of the component's canary.
	Canary bool
}

// ErrEmptySelector is the error of [Selector] for one that is missing or has no requirement.
var ErrEmptySelector = errors.New("spec.selector is missing or empty, so nothing is selected")

// Selector parses an Application's selector. An empty one is an error: it would match the whole namespace.
func Selector(written *metav1.LabelSelector) (labels.Selector, error) {
	if written == nil || len(written.MatchLabels)+len(written.MatchExpressions) == 0 {
		return nil, ErrEmptySelector
	}
	// Checked in order, because the error would otherwise name a different label each time.
	for _, key := range slices.Sorted(maps.Keys(written.MatchLabels)) {
		if _, err := labels.ValidatedSelectorFromSet(labels.Set{key: written.MatchLabels[key]}); err != nil {
			return nil, fmt.Errorf("spec.selector is invalid: %s", Clip(err.Error()))
		}
	}
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return nil, fmt.Errorf("spec.selector is invalid: %s", Clip(err.Error()))
	}
	return selector, nil
}

// SelectorReason is the reason of a condition that reports an error of [Selector].
func SelectorReason(err error) string {
	if errors.Is(err, ErrEmptySelector) {
		return "EmptySelector"
	}
	return "InvalidSelector"
}

var worstFirst = []health.Status{health.Failed, health.Unknown, health.Terminating, health.InProgress, health.Ready}

// Worse reports whether a is further from ready than b.
func Worse(a, b health.Result) bool {
	return a.Status != b.Status && slices.Index(worstFirst, a.Status) < slices.Index(worstFirst, b.Status)
}

// Compare puts failed members first and ready ones last, and is a total order.
func Compare(a, b Member) int {
	return cmp.Or(cmp.Compare(slices.Index(worstFirst, a.Health.Status), slices.Index(worstFirst, b.Health.Status)), compareRefs(&a.Ref, &b.Ref))
}

func compareRefs(a, b *Ref) int {
	return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Group, b.Group), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

// Unready counts the members that are not ready, and describes the worst of them.
func Unready(members []Member) (count int, description string) {
	var worst Member
	for _, m := range members {
		if m.Health.Ready() {
			continue
		}
		if count++; count == 1 || Compare(m, worst) < 0 {
			worst = m
		}
	}
	if count == 0 {
		return 0, ""
	}
	description = fmt.Sprintf("%d of %d not ready: %s", count, len(members), worst.Ref)
	if isApplication(worst.GroupKind) {
		// Its message quotes its own members, so in a cycle the text would never stop changing.
		return count, description
	}
	return count, description + ": " + worst.Health.Message
}
