package membership

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/apis/app/v1beta1"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/health"
)

// The reasons of a Ready condition that is False for its members' sake and no other, in each API.
const (
	ReasonMembersNotReady    = "MembersNotReady"
	ReasonComponentsNotReady = "ComponentsNotReady"
)

// The kinds whose readiness is made of their members'.
var (
	Application    = v1alpha1.SchemeGroupVersion.WithKind("Application").GroupKind()
	SIGApplication = v1beta1.SchemeGroupVersion.WithKind("Application").GroupKind()
)

func isApplication(kind schema.GroupKind) bool { return kind == Application || kind == SIGApplication }

// breakCycles counts a member Application as ready unless its unreadiness leads, without passing through self, to a
// cause other than waiting for Applications. Those in a cycle would otherwise wait for each other for good, or pass one
// stale verdict round and round. So each is Ready exactly when all else that it reaches is.
func breakCycles(ctx context.Context, catalog *Catalog, self Ref, members []Member) {
	for i, m := range members {
		if isApplication(m.GroupKind) && !hasCause(ctx, catalog, m, map[Ref]bool{self: true, m.Ref: true}) {
			members[i].Health = health.Result{Status: health.Ready}
		}
	}
}

func hasCause(ctx context.Context, catalog *Catalog, app Member, seen map[Ref]bool) bool {
	if app.Health.Ready() {
		return false
	}
	awaited := entries(app.Object.(*unstructured.Unstructured), "awaits")
	for _, entry := range awaited {
		ref := refOf(entry, app.Namespace)
		kind, served := catalog.Lookup(ref.GroupKind)
		if seen[ref] || !served {
			continue
		}
		seen[ref] = true
		next, err := open(ctx, kind).get(ctx, ref.Namespace, ref.Name)
		// One that has gone is a cause too: what is left without it is not known until the status says so.
		if err != nil || hasCause(ctx, catalog, next, seen) {
			return true
		}
	}
	return len(awaited) == 0
}

// awaitedApplications returns the unready entries of an Application's status, if they are all Applications and nothing
// else keeps it from being Ready.
func awaitedApplications(obj *unstructured.Unstructured) []any {
	if !isApplication(obj.GroupVersionKind().GroupKind()) {
		return nil
	}
	observed, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
	reason := condition(obj, "Ready")["reason"]
	if observed != obj.GetGeneration() || obj.GetDeletionTimestamp() != nil || reason != ReasonMembersNotReady && reason != ReasonComponentsNotReady {
		return nil
	}
	var awaited []any
	for _, entry := range append(entries(obj, "status", "members"), entries(obj, "status", "components")...) {
		if entry["status"] == string(health.Ready) {
			continue
		}
		ref := refOf(entry, "")
		if !isApplication(ref.GroupKind) {
			return nil
		}
		awaited = append(awaited, map[string]any{"group": ref.Group, "kind": ref.Kind, "namespace": ref.Namespace, "name": ref.Name})
	}
	return awaited
}

func refOf(entry map[string]any, namespace string) Ref {
	field := func(name string) string {
		s, _ := entry[name].(string)
		return s
	}
	return Ref{schema.GroupKind{Group: field("group"), Kind: field("kind")}, cmp.Or(field("namespace"), namespace), field("name")}
}
