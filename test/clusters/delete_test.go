package clusters_test

import (
	"errors"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func TestPoliciesDecideWhatIsDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.east.apply(configMapOf("theirs", "theirs"), configMapOf("observed", "theirs"), configMapOf("given", "theirs"))
	observed := r.east.field("ConfigMap/observed", "{.metadata.resourceVersion}")
	r.hub.apply(placementOf("g", onEast), noteOf("g", "managed", "ours", ""), noteOf("g", "orphaned", "ours", "policy: OrphanOnDelete"),
		noteOf("g", "switched", "ours", ""), noteOf("g", "observed", "ours", "policy: ObserveOnly"), noteOf("g", "theirs", "ours", ""), noteOf("g", "given", "ours", ""))
	r.hub.ready("RemoteResource/managed", "RemoteResource/orphaned", "RemoteResource/switched", "RemoteResource/observed")
	r.hub.says("RemoteResource/theirs", "already exists and belongs to no one")
	r.east.patch("ConfigMap/given", `{"metadata": {"annotations": {"trimtab.dev/adopt": "given"}}}`)
	r.east.await("ConfigMap/given", value, "ours")

	r.hub.apply(remoteOf("g", "managed", configMapOf("renamed", "ours"), ""),
		remoteOf("g", "orphaned", configMapOf("successor", "ours"), "policy: OrphanOnDelete"), noteOf("g", "switched", "other", "policy: ObserveOnly"))
	r.hub.ready("RemoteResource/managed", "RemoteResource/orphaned", "RemoteResource/switched")
	r.east.gone("ConfigMap/managed")
	r.east.is("ConfigMap/renamed", value, "ours")

	all := []string{"RemoteResource/managed", "RemoteResource/orphaned", "RemoteResource/switched", "RemoteResource/observed", "RemoteResource/theirs", "RemoteResource/given"}
	r.hub.remove(all...)
	r.hub.gone(all...)
	r.east.lacks("ConfigMap/renamed")
	r.east.lacks("ConfigMap/given")
	r.east.is("ConfigMap/orphaned", value+"{.metadata.labels}", "ours")
	r.east.is("ConfigMap/successor", value+"{.metadata.labels}", "ours")
	r.east.is("ConfigMap/switched", value, "ours")
	r.east.is("ConfigMap/theirs", value, "theirs")
	r.east.is("ConfigMap/observed", "{.metadata.resourceVersion}", observed)
}

func TestOnlyADecisionMovesAGroup(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.hub.apply(placementOf("g", onEast), noteOf("g", "note", "one", ""), noteOf("g", "kept", "one", "policy: OrphanOnDelete"))
	r.hub.await("Placement/g", "{.status.resourcesReady}", "2/2")
	identity := r.east.field("ConfigMap/note", uid)

	r.hub.apply(`{apiVersion: trimtab.dev/v1alpha1, kind: Placement, metadata: {name: rival, namespace: $NS},
		spec: {resourceSelector: {matchLabels: {group: g}}, ` + onWest + `}}`)
	r.hub.says("RemoteResource/note", "PlacementConflict")
	r.hub.says("Placement/g", "also by rival")
	r.hub.says("Placement/rival", "also by g")
	r.hub.remove("Placement/rival")
	r.hub.ready("RemoteResource/note", "RemoteResource/kept")
	r.hub.remove("Placement/g")
	r.hub.says("RemoteResource/note", "NoPlacement")

	// East now has the greater load, so only its members can draw the new Placement there.
	r.hub.apply(placementOf("ballast", onEast))
	r.hub.ready("Placement/ballast")
	r.hub.apply(placementOf("g", ""))
	r.hub.ready("Placement/g")
	r.east.is("ConfigMap/note", uid, identity)
	r.west.lacks("ConfigMap/note")

	r.hub.apply(placementOf("g", onWest))
	r.hub.await("RemoteResource/note", clusters, "west Ready")
	r.hub.await("RemoteResource/kept", clusters, "west Ready")
	r.east.lacks("ConfigMap/note")
	r.east.is("ConfigMap/kept", value, "one")
}

func TestDeletionWaitsForADeadCluster(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.hub.apply(placementOf("g", "all: true"), noteOf("g", "patient", "one", ""), noteOf("g", "hasty", "one", ""))
	r.hub.await("Placement/g", picks+" {.status.resourcesReady}", "east west 2/2")
	r.east.line.cut()
	r.hub.says("Target/east", "Unreachable")
	r.hub.remove("RemoteResource/patient", "RemoteResource/hasty")
	r.west.gone("ConfigMap/patient", "ConfigMap/hasty")
	r.hub.says("RemoteResource/hasty", "Target east is not ready")
	r.hub.says("RemoteResource/hasty", "trimtab.dev/orphan=unreachable")
	r.hub.patch("RemoteResource/hasty", `{"metadata": {"annotations": {"trimtab.dev/orphan": "unreachable"}}}`)
	r.hub.gone("RemoteResource/hasty")

	r.east.line.heal()
	r.hub.gone("RemoteResource/patient")
	r.east.lacks("ConfigMap/patient")
	r.east.is("ConfigMap/hasty", value, "one")
}

func TestDeletingTheNamespaceCleansUp(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.hub.apply(placementOf("g", "all: true"), noteOf("g", "note", "one", ""))
	r.hub.await("RemoteResource/note", clusters, "east west Ready Ready")
	// The namespace controller deletes in no set order. For east, this is the worst.
	r.hub.remove("Secret/east", "Target/east")
	r.hub.says("Target/east", "SecretMissing")
	r.east.is("ConfigMap/note", value, "one")
	r.hub.remove("Namespace/$NS")
	r.hub.gone("RemoteResource/note", "Target/east", "Target/west")
	r.east.lacks("ConfigMap/note")
	r.west.lacks("ConfigMap/note")
}

func TestARemoteNamespaceSparesWhatIsInIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	members := func(name, policy string) []string {
		return []string{
			remoteOf("g", name, `{apiVersion: v1, kind: Namespace, metadata: {name: $NS-`+name+`}}`, ""),
			remoteOf("g", "in-"+name, `{apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: $NS-`+name+`}, data: {value: one}}`, "policy: "+policy),
		}
	}
	const deleted = "{.metadata.deletionTimestamp}"
	r.hub.apply(slices.Concat([]string{placementOf("g", onEast)}, members("kept", "OrphanOnDelete"), members("managed", "Manage"))...)
	r.hub.await("Placement/g", "{.status.resourcesReady}", "4/4")
	r.east.await("Namespace/$NS-kept", `{.metadata.annotations.trimtab\.dev/kept-for}`, "RemoteResource in-kept")

	r.hub.remove("RemoteResource/in-kept", "RemoteResource/managed")
	r.hub.gone("RemoteResource/in-kept")
	r.hub.remove("RemoteResource/kept")
	r.hub.gone("RemoteResource/kept")
	r.east.is("Namespace/$NS-kept", deleted, "")
	r.east.is("ConfigMap/$NS-kept/note", value, "one")

	r.hub.says("RemoteResource/managed", "holds the objects of RemoteResource in-managed")
	r.east.is("Namespace/$NS-managed", deleted, "")
	r.hub.remove("RemoteResource/in-managed")
	// Waiting for it to go would cost the namespace controller's five seconds.
	clustertest.Eventually(t, "the namespace to be deleted", func() error {
		when, err := r.east.read("Namespace/$NS-managed", deleted)
		if when != "" || apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(err, errors.New("it is not terminating"))
	})
}
