package controller

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// flagDropped reports changes to the private copy that nobody will store: those outside its status, in a reconcile that
// did not write the object itself.
func (s *subject[T]) flagDropped() {
	if slices.ContainsFunc(s.run.Writes()[s.accounted:], func(w kube.Write) bool {
		return w.UID == s.cached.GetUID() && w.Subresource != "status"
	}) {
		return
	}
	diff, err := mergeDiff(s.given, s.private)
	var changed map[string]json.RawMessage
	if err != nil || json.Unmarshal(diff, &changed) != nil {
		return
	}
	for _, field := range []string{"status", "apiVersion", "kind"} {
		delete(changed, field)
	}
	if dropped, err := json.Marshal(changed); err == nil && len(changed) > 0 {
		s.run.Flag("the reconciler changed its object outside the status, which is never stored: " + string(dropped))
	}
}

func isNil(obj kube.Object) bool { return reflect.ValueOf(obj).IsNil() }
