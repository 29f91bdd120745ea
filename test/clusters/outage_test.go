package clusters_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

const clusters = "{.status.clusters[*]['name','status']}"

// TestStoppedClusterLeavesTheOtherAlone is not parallel, since it stops a control plane that the others use.
func TestStoppedClusterLeavesTheOtherAlone(t *testing.T) {
	r := newRig(t)
	r.hub.apply(placementOf("g", "all: true"), noteOf("g", "note", "one", ""))
	r.hub.await("RemoteResource/note", clusters, "east west Ready Ready")
	identity, untouched := r.east.field("ConfigMap/note", uid), r.hub.field("Target/west", "{.metadata.resourceVersion}")

	r.east.Pause()
	defer func() { r.check(r.east.Resume(t.Context())) }()
	r.hub.says("Target/east", "False Unreachable")
	r.hub.await("RemoteResource/note", clusters, "east west Unknown Ready")
	r.hub.apply(noteOf("g", "note", "two", ""))
	r.west.await("ConfigMap/note", value, "two")

	r.check(r.east.Resume(t.Context()))
	r.east.await("ConfigMap/note", value, "two")
	r.hub.ready("Target/east", "RemoteResource/note", "Placement/g")
	r.east.is("ConfigMap/note", uid, identity)
	r.hub.is("Target/west", "{.metadata.resourceVersion}", untouched)
	r.east.patch("ConfigMap/note", `{"data": {"value": "drifted"}}`)
	r.east.await("ConfigMap/note", value, "two")
}

// crowd is more RemoteResources than their controller has workers.
const crowd = 20

// hanging returns a function that makes east hang under a crowd of changes. That returns how long it then took for a
// resource of west alone to change, and for one that is in both clusters to change twice.
func hanging(r *rig) func(round string) (alone, shared time.Duration) {
	notes := func(round string) string {
		all := make([]string, crowd)
		for i := range all {
			all[i] = remoteOf("east", fmt.Sprint("note-", i), configMapOf(fmt.Sprint("note-", i), "same"), fmt.Sprintf("secrets: [{name: round, remoteName: round-%d}]", i))
		}
		return strings.Join(all, "\n---\n") + "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: round, namespace: $NS}, stringData: {value: " + round + "}}"
	}
	r.hub.apply(placementOf("east", onEast), placementOf("west", onWest), placementOf("both", "all: true"),
		notes("start"), noteOf("west", "alone", "start", ""), noteOf("both", "shared", "start", ""))
	r.hub.await("Placement/east", "{.status.resourcesReady}", fmt.Sprintf("%d/%d", crowd, crowd))
	r.hub.await("RemoteResource/shared", clusters, "east west Ready Ready")
	change := func(name, to string) {
		r.hub.patch("RemoteResource/"+name, `{"spec": {"manifest": {"data": {"value": "`+to+`"}}}}`)
		r.west.await("ConfigMap/"+name, value, to)
	}
	return func(round string) (alone, shared time.Duration) {
		r.east.line.hang()
		// One change runs the whole crowd at the same moment.
		r.hub.patch("Secret/round", `{"stringData": {"value": "`+round+`"}}`)
		began := time.Now()
		change("alone", round)
		alone, began = time.Since(began), time.Now()
		change("shared", "early-"+round)
		change("shared", round)
		return alone, time.Since(began)
	}
}

func TestHangingClusterLeavesTheOtherAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	alone, shared := hanging(r)("late")
	t.Logf("west took %v for a resource of its own, and %v for two changes to one that it shares", alone, shared)
	r.east.is("ConfigMap/shared", value, "start")

	r.east.line.heal()
	r.east.await("ConfigMap/shared", value, "late")
	for i := range crowd {
		r.east.await(fmt.Sprint("Secret/round-", i), value, "bGF0ZQ==")
	}
}

// BenchmarkHang reports the worst delays at a healthy cluster, from the moment that another begins to hang.
func BenchmarkHang(b *testing.B) {
	r := newRig(b)
	hang := hanging(r)
	var worstAlone, worstShared time.Duration
	for i := 0; b.Loop(); i++ {
		round := fmt.Sprint("round-", i)
		alone, shared := hang(round)
		worstAlone, worstShared = max(worstAlone, alone), max(worstShared, shared)
		r.east.line.heal()
		r.east.await("ConfigMap/shared", value, round)
		r.hub.ready("Placement/east", "RemoteResource/shared")
	}
	b.ReportMetric(float64(worstAlone.Milliseconds()), "alone-ms")
	b.ReportMetric(float64(worstShared.Milliseconds()), "shared-ms")
}

func TestFailoverCleansUpWhenTheClusterReturns(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.hub.apply(placementOf("g", onEast), noteOf("g", "note", "one", ""))
	r.hub.ready("RemoteResource/note")
	r.hub.apply(placementOf("g", "failoverAfter: 0s"))
	r.east.line.cut()
	r.hub.await("RemoteResource/note", clusters, "east west Terminating Ready")
	r.east.is("ConfigMap/note", value, "one")

	r.east.line.heal()
	r.east.gone("ConfigMap/note")
	r.hub.await("RemoteResource/note", clusters, "west Ready")
	r.west.is("ConfigMap/note", value, "one")
}

func TestCredentialsRotateAndConnectionsClose(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.hub.apply(placementOf("g", onEast), noteOf("g", "note", "one", ""))
	r.hub.ready("RemoteResource/note")

	// The new account has permissions in one namespace, and may not read the cluster's identity.
	r.east.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: narrow, namespace: $NS}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: narrow, namespace: $NS},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: narrow, namespace: $NS}]}`)
	kubeconfig, err := r.east.ServiceAccountKubeconfig(t.Context(), r.namespace, "narrow")
	r.check(err)
	r.credentials("east", r.east.through(kubeconfig))
	r.hub.apply(remoteOf("g", "outside", `{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS, namespace: kube-public}}`, ""))
	r.hub.says("RemoteResource/outside", "system:serviceaccount:$NS:narrow")
	r.hub.apply(noteOf("g", "note", "two", ""))
	r.east.await("ConfigMap/note", value, "two")

	r.credentials("east", r.west.through(r.west.Kubeconfig()))
	r.hub.says("Target/east", "False ClusterChanged")
	r.hub.says("RemoteResource/note", "leads to another cluster")
	r.west.lacks("ConfigMap/note")
	r.credentials("east", r.east.through(kubeconfig))
	r.hub.ready("Target/east", "RemoteResource/note")

	r.hub.remove("Target/east")
	r.hub.says("Target/east", "deletion waits for the deliveries of RemoteResource note")
	if r.east.line.connections() == 0 {
		t.Error("want a connection while the Target exists, got none")
	}
	r.hub.patch("Target/east", `{"metadata": {"annotations": {"trimtab.dev/orphan": "all"}}}`)
	r.hub.gone("Target/east")
	clustertest.Eventually(t, "the connections to close", func() error {
		if open := r.east.line.connections(); open > 0 {
			return fmt.Errorf("%d are open", open)
		}
		return nil
	})
	r.hub.await("RemoteResource/note", clusters, "")
	r.hub.remove("RemoteResource/note")
	r.hub.gone("RemoteResource/note")
	r.east.is("ConfigMap/note", value, "two")
}
