package caches

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// named is the bucket of the keys with one name.
type named string

func (n named) Name() string                      { return string(n) }
func (n named) Has(key types.NamespacedName) bool { return key.Name == string(n) }

// The server runs ahead of the watch, lists are of any age, and a child's annotation need not agree with its label.
func TestEveryObjectIsHeldOrAStubAtTheWatchsVersion(t *testing.T) {
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			owner := func() string { return fmt.Sprint("owner", random.IntN(4)) }
			user := NewRegistry(t.Context(), nil, 0, zap.NewNop()).NewUser()
			user.Divide()
			c := user.Open(&Spec{Example: &corev1.ConfigMap{}, Children: &Children{
				Label: "owner",
				Owner: func(obj kube.Object) (types.NamespacedName, bool) {
					return types.NamespacedName{Name: obj.GetAnnotations()["owner"]}, true
				},
			}}, true)
			c.shardIfPossible()
			s := c.parts[0].store

			history, changed, watched := []map[string]*corev1.ConfigMap{{}}, []*corev1.ConfigMap{nil}, 0
			var releases []func()
			for range 300 {
				switch random.IntN(8) {
				case 0, 1:
					obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
						Name: fmt.Sprint(random.IntN(10)), ResourceVersion: fmt.Sprint(len(history)),
						Labels: map[string]string{"owner": owner()}, Annotations: map[string]string{"owner": owner()},
					}}
					state := maps.Clone(history[len(history)-1])
					if state[obj.Name] != nil && random.IntN(3) == 0 {
						delete(state, obj.Name)
					} else {
						state[obj.Name] = obj
					}
					history, changed = append(history, state), append(changed, obj)
				case 2, 3:
					if watched == len(history)-1 {
						continue
					}
					watched++
					if obj := changed[watched].DeepCopy(); history[watched][obj.Name] == nil {
						_ = s.Delete(obj)
					} else {
						_ = s.Update(obj)
					}
				case 4:
					asked := owner()
					for _, obj := range history[random.IntN(len(history))] {
						s.fill(obj.DeepCopy(), obj.Labels["owner"] == asked)
					}
				case 5:
					releases = append(releases, user.Keep(named(owner())))
				case 6:
					for _, release := range releases {
						release()
					}
					releases = nil
					s.evict()
				case 7:
					if random.IntN(5) > 0 || len(history) == 1 {
						continue
					}
					watched = len(history) - 1
					var items []any
					for _, obj := range history[watched] {
						items = append(items, s.reduce(obj.DeepCopy()))
					}
					releases = append(releases, user.Keep(named(owner())))
					_ = s.Replace(items, fmt.Sprint(watched))
				}
				if err := compareStore(s, history[watched], watched); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
			}
		})
	}
}

func compareStore(s *store, want map[string]*corev1.ConfigMap, version int) error {
	if got := s.part.version(); version > 0 && got != fmt.Sprint(version) {
		return fmt.Errorf("the store is at %s, and the watch at %d", got, version)
	}
	if size := len(s.stubs.byKey) + len(s.indexer.ListKeys()); size != len(want) {
		return fmt.Errorf("the store has %d objects and stubs, want %v", size, slices.Sorted(maps.Keys(want)))
	}
	indexed := 0
	for owner := range s.byOwner.children {
		children := s.byOwner.of(owner, "")
		for _, child := range children {
			if held, _ := s.part.lookup(cache.MetaObjectToName(child)); held != child || child.GetLabels()["owner"] != owner {
				return fmt.Errorf("%s has the child %v, and the store holds %v", owner, child, held)
			}
		}
		if len(children) == 0 || !slices.IsSortedFunc(children, compareNames) {
			return fmt.Errorf("the children of %s are none, or out of order: %v", owner, children)
		}
		indexed += len(children)
	}
	if held := len(s.indexer.ListKeys()); indexed != held {
		return fmt.Errorf("the owners have %d children, and the store holds %d", indexed, held)
	}
	counts := map[uint64]int32{}
	for name, obj := range want {
		held, ok := s.part.lookup(cache.ObjectName{Name: name})
		switch {
		case ok && held.GetResourceVersion() != obj.ResourceVersion:
			return fmt.Errorf("%s is held at %s, want %s", name, held.GetResourceVersion(), obj.ResourceVersion)
		case !ok && (s.stubs.byKey[name] != s.stubOf(obj) || !s.stubs.match(obj.Labels["owner"])):
			return fmt.Errorf("%s is neither held nor a stub that a read would notice", name)
		case !ok:
			counts[hashOf(obj.Labels["owner"])]++
		}
	}
	if !maps.Equal(counts, s.stubs.counts) {
		return fmt.Errorf("the owners have %v stubs, want %v", s.stubs.counts, counts)
	}
	return nil
}
