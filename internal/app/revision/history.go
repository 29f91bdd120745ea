package revision

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// History asks the server for the stored copies of an Application or a definition, the oldest first.
func History(ctx context.Context, client appsv1client.ControllerRevisionsGetter, kind string, owner metav1.Object) ([]appsv1.ControllerRevision, error) {
	of := series{kind, owner}
	list, err := client.ControllerRevisions(owner.GetNamespace()).List(ctx, metav1.ListOptions{LabelSelector: of.selector().String()})
	if err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(list.Items, func(stored appsv1.ControllerRevision) bool { return !of.has(&stored) })
	slices.SortFunc(own, func(a, b appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
	return own, nil
}

// PinFor picks from a definition's history a pin that stands for want: the preferred one if it does, and otherwise the
// newest number. It returns false if no stored version says the same.
func PinFor(history []appsv1.ControllerRevision, want render.Definition, preferred string) (string, bool) {
	var own []entry
	var matching []int64
	for i := len(history) - 1; i >= 0; i-- {
		own = append(own, entryOf(&history[i]))
		if v, err := OpenVersion(&history[i]); err == nil && Same(v.Definition, want) {
			matching = append(matching, history[i].Revision)
		}
	}
	if len(matching) == 0 {
		return "", false
	}
	if e := pinned(own, preferred); e != nil && slices.Contains(matching, numberOf(e)) {
		return preferred, true
	}
	return Pin(matching[0]), true
}
