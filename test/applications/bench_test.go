package applications

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/metrics"
)

// numbered is parse for the n-th of many Applications, or for one of its members.
func (r *rig) numbered(n int, namespace, format string, args ...any) object {
	return r.parse(namespace, strings.ReplaceAll(format, "app: shop", "app: shop-"+strconv.Itoa(n)), args...)
}

// storeAll creates namespaced objects of one kind, several at a time.
func (r *rig) storeAll(objects []object) {
	client := r.client(objects[0])
	var running sync.WaitGroup
	for part := range slices.Chunk(objects, len(objects)/16+1) {
		running.Go(func() {
			for _, obj := range part {
				if _, err := client.Create(r.Context(), obj, metav1.CreateOptions{}); err != nil {
					r.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
}

// follow returns a function that waits until n Applications like the example have newly reported a count.
func (r *rig) follow(example object) func(n int, count string) {
	client := r.client(example)
	list, err := client.List(r.Context(), metav1.ListOptions{Limit: 1})
	r.must(err)
	events, err := client.Watch(r.Context(), metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
	r.must(err)
	r.Cleanup(events.Stop)
	return func(n int, count string) {
		for seen := map[string]bool{}; len(seen) < n; {
			select {
			case e, ok := <-events.ResultChan():
				if !ok || e.Type == watch.Error {
					r.Fatalf("the watch ended: %v", e.Object)
				}
				app := e.Object.(object)
				if got, _, _ := unstructured.NestedString(app.Object, "status", "componentsReady"); got == count {
					seen[app.GetName()] = true
				}
			case <-time.After(2 * time.Minute):
				r.Fatalf("only %d of %d Applications show %s", len(seen), n, count)
			}
		}
	}
}

func (r *rig) reconciles(p *process) (total float64) {
	page, err := stack.Fetch(r.Context(), p.metrics, "/metrics")
	r.must(err)
	for line := range strings.Lines(page) {
		if fields := strings.Fields(line); strings.HasPrefix(line, metrics.ReconcileTotal+"{") {
			n, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			r.must(err)
			total += n
		}
	}
	return total
}

// BenchmarkLoad runs 100 app.k8s.io Applications of 5 members with addOwnerRef. Settling counts from the start of the
// process, and an Application's status is written after its references. Run it with -benchtime=1x.
func BenchmarkLoad(b *testing.B) {
	const applications, idle = 100, 30 * time.Second
	for b.Loop() {
		r := newRig(b, clustertest.Start(b, localcluster.Options{NoWorkloads: true}))
		ns := r.trusted()
		var apps, configMaps, secrets []object
		for n := range applications {
			apps = append(apps, r.numbered(n, ns, sigApp, fmt.Sprint("app-", n),
				`addOwnerRef: true, componentKinds: [{group: v1, kind: ConfigMap}, {group: v1, kind: Secret}]`))
			secrets = append(secrets, r.numbered(n, ns, secret, fmt.Sprint("member-", n)))
			for i := range 4 {
				configMaps = append(configMaps, r.numbered(n, ns, configMap, fmt.Sprint("member-", n, "-", i)))
			}
		}
		for _, objects := range [][]object{configMaps, secrets, apps} {
			r.storeAll(objects)
		}
		await := r.follow(apps[0])

		began := time.Now()
		p := r.start()
		await(applications, "5/5")
		b.ReportMetric(time.Since(began).Seconds(), "settle-s")
		b.ReportMetric(float64(len(p.sent())), "settle-requests")
		for _, member := range slices.Concat(configMaps, secrets) {
			if refs := r.get(member).GetOwnerReferences(); len(refs) != 1 {
				b.Fatalf("%s has the owners %v", member.GetName(), refs)
			}
		}

		var delays []time.Duration
		for _, member := range secrets[:21] {
			began = time.Now()
			r.delete(member)
			await(1, "4/4")
			delays = append(delays, time.Since(began))
		}
		slices.Sort(delays)
		b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "notice-median-ms")
		b.ReportMetric(delays[len(delays)-1].Seconds()*1000, "notice-max-ms")

		time.Sleep(3 * time.Second) // Past the second look that follows a change of RBAC.
		requests, lines := len(p.sent()), strings.Count(p.logged(), "\n")
		time.Sleep(idle)
		b.ReportMetric(float64(len(p.sent())-requests), "idle-requests")
		b.ReportMetric(float64(strings.Count(p.logged(), "\n")-lines), "idle-log-lines")
	}
}

// BenchmarkEvent measures from a member's change to its Application's status, among Applications with inferred kinds
// that share one namespace. The allocations are those of the controller and of the benchmark's client together.
func BenchmarkEvent(b *testing.B) {
	for _, applications := range []int{10, 500, 10000} {
		b.Run(fmt.Sprint("applications=", applications), func(b *testing.B) {
			r := newRig(b, clustertest.Start(b, localcluster.Options{NoControllers: true}))
			ns := r.namespace()
			var apps []object
			for n := range applications {
				apps = append(apps, r.numbered(n, ns, trimtabApp, fmt.Sprint("app-", n), ""))
			}
			r.storeAll(apps)
			member, await := r.create(ns, configMap, "member"), r.follow(apps[0])
			p := r.start("--workers=16")
			await(applications, "0/0")
			before := r.settle(p)
			runtime.GC()
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)

			b.ReportAllocs()
			for in := true; b.Loop(); in = !in {
				label, count := "none", "0/0"
				if in {
					label, count = "shop-7", "1/1"
				}
				r.patch(member, `{metadata: {labels: {app: `+label+`}}}`)
				await(1, count)
			}
			b.ReportMetric((r.reconciles(p)-before)/float64(b.N), "reconciles/op")
			b.ReportMetric(float64(memory.HeapAlloc>>20), "heap-MiB")
		})
	}
}

// BenchmarkSelectorHeap is the live heap that one more Application takes in a cluster with 300 further CRDs, if it reads
// every kind: a trimtab.dev one that names none, and an app.k8s.io one, which looks everywhere for what it owns.
func BenchmarkSelectorHeap(b *testing.B) {
	const crds, applications = 300, 100
	r := newRig(b, clustertest.Start(b, localcluster.Options{NoControllers: true}))
	var manifests [][]byte
	for i := range crds {
		manifests = append(manifests, fmt.Appendf(nil, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: kind%ds.g%d.example.com},
  spec: {group: g%[2]d.example.com, scope: Namespaced, names: {kind: Kind%[1]d, plural: kind%[1]ds},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, i, i/20))
	}
	r.must(r.cluster.Apply(b.Context(), manifests...))
	ns, p := r.trusted(), r.start()
	heap := func(format string, from, to int, spec string) float64 {
		var apps []object
		for n := from; n < to; n++ {
			apps = append(apps, r.numbered(n, ns, format, fmt.Sprint("app-", n), spec))
		}
		await := r.follow(apps[0])
		r.storeAll(apps)
		await(len(apps), "0/0")
		r.settle(p)
		runtime.GC()
		runtime.GC() // The second empties the pools.
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return float64(memory.HeapAlloc)
	}
	for _, api := range []struct{ name, format, spec string }{
		{"trimtab", trimtabApp, ""}, {"sig", sigApp, "addOwnerRef: true, componentKinds: [{group: v1, kind: ConfigMap}]"},
	} {
		// The first starts the informers.
		first := heap(api.format, 0, 1, api.spec)
		b.ReportMetric((heap(api.format, 1, 1+applications, api.spec)-first)/applications/1000, api.name+"-KB")
	}
	b.ReportMetric(0, "ns/op")
}

// settle returns the number of reconciles, once there has been none for a second.
func (r *rig) settle(p *process) float64 {
	for before := -1.0; ; time.Sleep(time.Second) {
		now := r.reconciles(p)
		if now == before {
			return now
		}
		before = now
	}
}
