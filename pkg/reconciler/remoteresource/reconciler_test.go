package remoteresource_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	tt "github.com/trimtab-dev/trimtab/internal/app/targets/targettest"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/placement"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/remoteresource"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/target"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

func place(name, targets, spec string) runtime.Object {
	return tt.Object("Placement", name, fmt.Sprintf(`spec: {resourceSelector: {matchLabels: {group: g}}, %s
  targetSelector: {matchExpressions: [{key: trimtab.dev/target, operator: In, values: [%s]}]}}`, spec, targets))
}

func remote(manifest, spec string) runtime.Object {
	return tt.Object("RemoteResource", "r, labels: {group: g}", "spec: {manifest: "+manifest+", "+spec+"}")
}

func note(name, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %s}}`, name, value)
}

func secret(name, rest string) runtime.Object {
	return rt.YAML(`{apiVersion: v1, kind: Secret, metadata: {name: ` + name + `}, ` + rest + `}`)
}

func east(text string) runtime.Object { return rt.In("east", rt.YAML(text)) }
func west(text string) runtime.Object { return rt.In("west", rt.YAML(text)) }

func reports(status, reason, rest string) runtime.Object {
	return tt.Reports("RemoteResource", "r", status, reason, rest)
}

// onEast has both clusters, and a Placement that picks the first.
func onEast(more ...runtime.Object) rt.Objects {
	return slices.Concat(tt.Clusters("east", "west"), rt.Objects{place("p", "east", "")}, more)
}

var (
	first   = note("first", "a")
	managed = remote(first, "")
	isReady = reports("True", "", "")
	// noticed is longer than the pause between probes.
	noticed = rt.Advance(11 * time.Second)
)

// TestRemoteResourceSurvivesFaults gives the choice, so that the faults fall on this controller alone.
func TestRemoteResourceSurvivesFaults(t *testing.T) {
	t.Parallel()
	chosen := tt.Object("Placement", "p", "spec: {resourceSelector: {matchLabels: {group: g}}}, status: {observedGeneration: 1, targets: [east]}")
	given := func(more ...runtime.Object) rt.Objects {
		return slices.Concat(tt.Clusters("east"), rt.Objects{chosen}, more)
	}
	rt.Table{{
		Name:  "is delivered, renamed and deleted",
		Given: given(managed),
		Steps: rt.Steps{
			rt.Has(east(first), isReady),
			rt.Apply(remote(note("second", "a"), "")), rt.Has(east(note("second", "a"))), rt.Absent(east(first)),
			rt.Delete(managed), rt.Absent(managed, east(note("second", "a"))),
		},
	}, {
		Name:  "moves",
		Given: append(given(managed), tt.Clusters("west")...),
		Steps: rt.Steps{rt.SetStatus(tt.Object("Placement", "p", "status: {observedGeneration: 1, targets: [west]}")), rt.Absent(east(first))},
		Want:  rt.Objects{west(first), reports("True", "", "clusters: [{name: west}]")},
	}, {
		Name:  "is orphaned",
		Given: given(remote(first, "policy: OrphanOnDelete")),
		Steps: rt.Steps{rt.Delete(managed), rt.Absent(managed)},
		Want:  rt.Objects{east(`{apiVersion: v1, kind: ConfigMap, metadata: {name: first, labels: null}}`)},
	}}.With(tt.Options(true)).Run(t, remoteresource.Controller)
}

func TestRemoteResource(t *testing.T) {
	t.Parallel()
	named := &v1alpha1.RemoteResource{}
	named.Name, named.Namespace = "r", "default"
	const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
	const token = `{apiVersion: v1, kind: Secret, metadata: {name: token, annotations: {kubernetes.io/service-account.name: a}}, type: ` +
		string(corev1.SecretTypeServiceAccountToken) + `, data: {token: dA==}}`
	const widget = `{apiVersion: trimtab.dev/v1alpha1, kind: RemoteResource, metadata: {name: w}, spec: {manifest: {}}`
	onlyStatus := rt.Writes("patch RemoteResource default/r status", "patch Placement default/p status")
	invalid := func(manifest, message string) rt.Steps {
		return rt.Steps{rt.Apply(remote(manifest, "")), rt.Has(east(first), reports("False", "InvalidManifest", "")), rt.Error(message)}
	}
	rt.Table{{
		Name:  "drift is repaired, and a restart writes nothing",
		Given: onEast(managed),
		Steps: rt.Steps{
			rt.Apply(east(note("first", "drifted"))), rt.Has(east(first)), rt.Delete(east(first)), rt.Has(east(first)),
			rt.Restart(), rt.Writes(), rt.Advance(time.Hour), rt.Writes(),
		},
	}, {
		Name:  "health and status arrive by watch",
		Given: onEast(remote(claim+"}", "")),
		Steps: rt.Steps{
			rt.Has(reports("Unknown", "Progressing", "")), rt.SetStatus(east(claim + ", status: {phase: Bound}}")),
			rt.Has(reports("True", "", "clusters: [{name: east, status: Ready, remote: {phase: Bound}}]"), tt.Reports("Placement", "p", "True", "", "")),
		},
	}, {
		Name:  "a large status loses its largest fields",
		Given: onEast(remote(widget+"}", "")),
		Steps: rt.Steps{rt.SetStatus(east(widget + ", status: {observedGeneration: 1, placements: [" + strings.Repeat("x", 20000) + "]}}"))},
		Want:  rt.Objects{tt.Object("RemoteResource", "r", "status: {clusters: [{truncated: true, remote: {observedGeneration: 1, placements: null}}]}")},
	}, {
		Name:  "an existing object is left alone until it is handed over",
		Given: onEast(managed, east(note("first", "theirs"))),
		Steps: rt.Steps{
			rt.Has(east(note("first", "theirs")), reports("False", "Failed", "")), rt.Error("already exists and belongs to no one"),
			rt.Apply(east(note("first, annotations: {trimtab.dev/adopt: r}", "theirs"))), rt.Has(east(first), isReady),
		},
	}, {
		Name:  "waits for its namespace",
		Given: onEast(remote(note("first, namespace: later", "a"), "")),
		Steps: rt.Steps{
			rt.Error(`namespaces "later" not found`),
			rt.Apply(east(`{apiVersion: v1, kind: Namespace, metadata: {name: later}}`)), rt.Has(east(note("first, namespace: later", "a")), isReady),
		},
	}, {
		Name:  "Secrets follow their source, outlast it, and go when unlisted",
		Given: onEast(remote(first, "secrets: [{name: db, remoteName: copy}, {name: token}]"), rt.YAML(token)),
		Steps: rt.Steps{
			rt.Has(reports("False", "SecretMissing", ""), east(first), rt.In("east", secret("token, annotations: {kubernetes.io/service-account.name: null}", "type: Opaque, data: {token: dA==}"))),
			rt.Apply(secret("db", "data: {k: YQ==}")), rt.Has(isReady, rt.In("east", secret("copy", "data: {k: YQ==}"))),
			rt.Apply(secret("db", "data: {k: Yg==}")), rt.Delete(secret("db", "")), rt.Has(rt.In("east", secret("copy", "data: {k: Yg==}"))),
			rt.Apply(managed), rt.Absent(rt.In("east", secret("copy", ""), secret("token", ""))),
		},
	}, {
		Name:  "ObserveOnly follows an object that it never writes",
		Given: onEast(remote(claim+"}", "policy: ObserveOnly, secrets: [{name: east}]")),
		Steps: rt.Steps{
			rt.Absent(east(claim+"}"), rt.In("east", secret("east", ""))), rt.Has(reports("Unknown", "Progressing", "")),
			rt.Apply(east(claim + "}")), rt.SetStatus(east(claim + ", status: {phase: Bound}}")), onlyStatus,
			rt.Has(reports("True", "", "clusters: [{remote: {phase: Bound}}]")),
			rt.Apply(remote(`{apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}`, "policy: ObserveOnly")), rt.Has(isReady),
			rt.Apply(rt.In("east", secret("s", "data: {k: YQ==}")), remote(`{apiVersion: v1, kind: Secret, metadata: {name: s}}`, "policy: ObserveOnly")),
			rt.Has(reports("True", "", "clusters: [{remote: null}]")),
			rt.Delete(managed), rt.Has(east(claim+"}"), rt.In("east", secret("s", ""))),
		},
	}, {
		Name:  "leaving Manage deletes nothing, even with a new name",
		Given: onEast(managed),
		Steps: rt.Steps{
			rt.Apply(remote(note("second", "a"), "policy: OrphanOnDelete")), rt.Has(east(first), east(note("second", "a"))),
			rt.Apply(place("p", "west", "")), rt.Has(east(first), east(note("second", "a")), reports("True", "", "clusters: [{name: west}]")),
			rt.Apply(remote(note("third", "a"), "policy: ObserveOnly")), rt.Delete(managed), rt.Absent(managed, west(note("third", "a"))),
		},
		Want: rt.Objects{east(first), west(note("second", "a"))},
	}, {
		Name:  "a policy changed during an outage is honoured by the deletion",
		Given: onEast(managed),
		Steps: rt.Steps{tt.Outage("east"), noticed, rt.Apply(remote(first, "policy: OrphanOnDelete")), rt.Delete(managed), rt.Absent(managed), rt.Heal(), noticed},
		Want:  rt.Objects{east(first)},
	}, {
		Name:  "a conflict and a lost Placement leave it where it is, and still cared for",
		Given: onEast(managed),
		Steps: rt.Steps{
			rt.Apply(place("q", "west", "")), rt.Absent(west(first)), rt.Has(east(first), reports("False", "PlacementConflict", "placements: [p, q]"),
				tt.Reports("Placement", "p", "False", "Conflict", ""), tt.Reports("Placement", "q", "False", "Conflict", "")),
			rt.Delete(place("q", "west", "")), rt.Delete(place("p", "east", "")), rt.Has(reports("False", "NoPlacement", "")),
			rt.Delete(east(first)), rt.Has(east(first)),
			rt.Apply(place("p", "nowhere", "")), rt.Has(east(first), reports("Unknown", "NotPlaced", "")),
			rt.Apply(place("p", "east, west", "")), rt.Has(east(first), isReady), rt.Absent(west(first)),
		},
	}, {
		Name:  "a dead cluster is not reported healthy, and the other goes on",
		Given: append(tt.Clusters("east", "west"), place("p", "east, west", "all: true,"), managed),
		Steps: rt.Steps{
			tt.Outage("east"), noticed, rt.Has(reports("Unknown", "HealthUnknown", "clusters: [{name: east, status: Unknown}, {name: west, status: Ready}]")),
			rt.Apply(remote(note("first", "b"), "")), rt.Has(east(first), west(note("first", "b"))),
			rt.Heal(), noticed, rt.Has(east(note("first", "b")), isReady),
		},
	}, {
		Name:  "failover cleans up when the old cluster returns",
		Given: onEast(managed),
		Steps: rt.Steps{
			rt.Apply(place("p", "east, west", "failoverAfter: 1m,")), tt.Outage("east"), rt.Advance(2 * time.Minute),
			rt.Has(east(first), west(first), reports("True", "", "clusters: [{name: east, leaving: true}, {name: west, status: Ready}]")),
			rt.Heal(), noticed, rt.Absent(east(first)), rt.Has(reports("True", "", "clusters: [{name: west}]")),
		},
	}, {
		Name:  "the old cluster is kept while the new one refuses",
		Given: onEast(managed, west(note("first", "theirs"))),
		Steps: rt.Steps{rt.Apply(place("p", "west", "")), rt.Error("already exists"), rt.Has(east(first))},
	}, {
		Name:  "deletion says what it waits for, and can orphan",
		Given: onEast(managed),
		Steps: rt.Steps{
			tt.Outage("east"), noticed, rt.Delete(managed), rt.Error("Target east is not ready"), rt.Event("trimtab.dev/orphan=unreachable"),
			rt.Change(named, func(r *v1alpha1.RemoteResource) { r.Annotations["trimtab.dev/orphan"] = "unreachable" }), rt.Absent(managed),
		},
		Want: rt.Objects{east(first)},
	}, {
		Name:  "everything deleted in the worst order still cleans up",
		Given: onEast(managed),
		Steps: rt.Steps{
			rt.Delete(secret("east", "")), rt.Delete(tt.Target("east")), rt.Delete(place("p", "east", "")), rt.Has(east(first)),
			rt.Delete(managed), rt.Absent(managed, east(first), tt.Target("east")),
		},
	}, {
		Name:  "an orphan whose labels cannot be removed says so",
		Given: onEast(remote(first, "policy: OrphanOnDelete")),
		Steps: rt.Steps{
			rt.Fail(rt.Request{Cluster: "east", Verb: "patch", Times: rt.Forever}), rt.Delete(managed),
			rt.Error("to remove the ownership labels"), rt.Has(reports("False", "DeletionWaits", "")),
			rt.Heal(), rt.Advance(2 * time.Minute), rt.Absent(managed), rt.Has(east(first)),
		},
	}, {
		Name:  "a deletion that has lost its credentials says so, and ends when they return",
		Given: onEast(managed),
		Steps: rt.Steps{
			rt.Delete(secret("east", "")), rt.Restart(), rt.Delete(managed), rt.Error("Secret east does not exist"), rt.Event("Secret east does not exist"), rt.Has(east(first)),
			rt.Apply(tt.Secret("east", rt.Kubeconfig("east"))), rt.Absent(managed, east(first)),
		},
	}, {
		Name:  "a Target that leads elsewhere gets nothing, and loses nothing",
		Given: onEast(managed),
		Steps: rt.Steps{
			rt.Apply(tt.Secret("east", rt.Kubeconfig("west"))), rt.Absent(west(first)), rt.Has(east(first), reports("Unknown", "HealthUnknown", "")),
			rt.Delete(managed), rt.Error("another cluster"), rt.Has(east(first), managed),
			rt.Apply(tt.Secret("east", rt.Kubeconfig("east"))), rt.Absent(managed, east(first)),
		},
	}, {
		Name:  "a bad manifest prunes nothing",
		Given: onEast(managed),
		Steps: slices.Concat(
			invalid(`{kind: ConfigMap, metadata: {name: x}}`, "needs an apiVersion"),
			invalid(`{apiVersion: ../x, kind: ConfigMap, metadata: {name: x}}`, "is not an apiVersion"),
			invalid(`{apiVersion: v1, kind: ConfigMap, metadata: {generateName: x}}`, "needs a metadata.name"),
			invalid(`{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: 2024}}`, "metadata.namespace must be text"),
			invalid(`{apiVersion: v1, kind: ConfigMap, metadata: {name: x, annotations: {port: 80}}}`, "metadata.annotations must be text"),
			invalid(`{apiVersion: v1, kind: List, items: []}`, "is a list"),
			rt.Steps{rt.Apply(remote(`{apiVersion: example.com/v1, kind: Gadget, metadata: {name: x}}`, "")), rt.Error("does not serve Gadget"), rt.Has(east(first))},
			rt.Steps{rt.Apply(remote(`{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: x}}`, "")), rt.Error("has been removed"), rt.Has(east(first))},
		),
	}}.With(tt.Options(false)).Run(t, target.Controller, placement.Controller, remoteresource.Controller)
}
