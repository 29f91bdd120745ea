package apiserver_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

// graph is a pair whose ConfigMaps own each other.
type graph struct{ *pair }

func (g graph) at(name string) string { return g.in("api/v1/configmaps") + "/" + name }

func (g graph) ref(name string, blocks bool) doc {
	return doc{"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": "$UID(" + g.at(name) + ")", "blockOwnerDeletion": blocks}
}

func (g graph) add(name string, held bool, owners ...doc) {
	g.t.Helper()
	metadata := doc{"name": name, "labels": doc{"graph": "yes"}, "ownerReferences": owners}
	if held {
		metadata["finalizers"] = []string{"example.com/hold"}
	}
	g.expect(201, op{method: "POST", path: g.in("api/v1/configmaps"), body: toJSON(doc{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})})
}

// drain waits until the real collector has caught up, by giving it one more thing to collect.
func (g graph) drain() {
	g.t.Helper()
	g.remote.raw(op{method: "POST", path: g.in("api/v1/configmaps"),
		body: `{"metadata":{"name":"garbage","ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"nobody","uid":"nobody"}]}}`})
	clustertest.Eventually(g.t, "the collector", func() error {
		if code, _, _ := g.remote.raw(op{method: "GET", path: g.at("garbage")}); code != 404 {
			return fmt.Errorf("got %d for the garbage", code)
		}
		return nil
	})
}

// settled compares the servers once nothing more happens, and describes each object as NAME[*][<OWNER...], with the
// star for one that is terminating.
func (g graph) settled() []string {
	g.t.Helper()
	list := op{method: "GET", path: g.in("api/v1/configmaps") + "?labelSelector=graph"}
	g.converge(list, func(a answer) any { return a })
	g.drain()
	var out []string
	for _, item := range field(g.do(list).Body, "items").([]any) {
		text := field(item, "metadata", "name").(string)
		if field(item, "metadata", "deletionTimestamp") != nil {
			text += "*"
		}
		owners, _ := field(item, "metadata", "ownerReferences").([]any)
		for _, ref := range owners {
			text += "<" + field(ref, "name").(string)
		}
		out = append(out, text)
	}
	return out
}

func (g graph) delete(name, policy string) []string {
	g.t.Helper()
	g.drain() // a real collector that has not yet seen a dependent neither waits for it nor orphans it
	g.expect(200, op{method: "DELETE", path: g.at(name) + "?propagationPolicy=" + policy})
	return g.settled()
}

func (g graph) release(name string) []string {
	g.t.Helper()
	g.expect(200, op{method: "PATCH", path: g.at(name), contentType: string(types.StrategicMergePatchType),
		body: `{"metadata":{"$deleteFromPrimitiveList/finalizers":["example.com/hold"]}}`})
	return g.settled()
}

func TestGarbageCollectionAgreesWithTheRealServer(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string][2]string{
		"Background": {"held*<top other shared<other", "other shared<other"},
		"Foreground": {"held*<top other shared<other top*", "other shared<other"},
		"Orphan":     {"child grandchild<child held other shared<other", "child grandchild<child held other shared<other"},
	} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			g := graph{newPair(t)}
			g.add("top", false)
			g.add("other", false)
			g.add("child", false, g.ref("top", true))
			g.add("grandchild", false, g.ref("child", false))
			g.add("held", true, g.ref("top", true))
			g.add("shared", false, g.ref("top", true), g.ref("other", false))
			same(t, "after the delete", want[0], strings.Join(g.delete("top", policy), " "))
			same(t, "without the finalizer", want[1], strings.Join(g.release("held"), " "))
		})
	}
	t.Run("only a provably absent owner condemns", func(t *testing.T) {
		g := graph{newPair(t)}
		g.add("owner", true)
		g.add("waits", false, g.ref("owner", true))
		g.add("unknown-kind", false, doc{"apiVersion": "example.com/v1", "kind": "Unheard", "name": "x", "uid": "x"})
		g.add("stale-uid", false, doc{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": "earlier"})
		same(t, "while the owner terminates", []string{"owner*", "unknown-kind<x", "waits<owner"}, g.delete("owner", "Background"))
		same(t, "once it is gone", []string{"unknown-kind<x"}, g.release("owner"))
	})
	t.Run("a cycle does not block a foreground delete", func(t *testing.T) {
		g := graph{newPair(t)}
		g.add("a", false)
		g.add("b", false, g.ref("a", true))
		g.expect(200, op{method: "PATCH", path: g.at("a"), contentType: string(types.MergePatchType), body: toJSON(doc{"metadata": doc{"ownerReferences": []doc{g.ref("b", true)}}})})
		same(t, "left", nil, g.delete("a", "Foreground"))
	})
	// Trees only: with two owners on the way out, which reference a real collector drops depends on timing.
	t.Run("random", func(t *testing.T) {
		eachSeed(t, func(t *testing.T, r *rand.Rand) {
			g, names := graph{newPair(t)}, []string{"root"}
			g.add("root", false)
			for i := range 9 {
				name := fmt.Sprint("n", i)
				g.add(name, r.IntN(3) == 0, g.ref(pick(r, names...), r.IntN(3) > 0))
				names = append(names, name)
			}
			for step := 0; step < 5 && len(names) > 0; step++ {
				name, _, _ := strings.Cut(pick(r, names...), "<")
				if name, terminating := strings.CutSuffix(name, "*"); terminating {
					names = g.release(name)
				} else {
					names = g.delete(name, pick(r, "Background", "Foreground", "Orphan"))
				}
			}
		})
	})
}
