package children

import (
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// concurrency is how many children of one sync are written at once. No more than that many are written one by one.
const concurrency = 8

// tiers has the kinds whose dependencies are known. An object may need those of lower tiers to exist.
var tiers = func() map[schema.GroupKind]int {
	all := map[schema.GroupKind]int{}
	for tier, kinds := range [][]string{
		{
			"ConfigMap", "Secret", "ServiceAccount", "Service", "PersistentVolume", "LimitRange", "ResourceQuota",
			"Role.rbac.authorization.k8s.io", "ClusterRole.rbac.authorization.k8s.io", "NetworkPolicy.networking.k8s.io",
		},
		{"PersistentVolumeClaim", "RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io"},
		{
			"Pod", "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "Job.batch", "CronJob.batch",
			"HorizontalPodAutoscaler.autoscaling", "PodDisruptionBudget.policy", "Ingress.networking.k8s.io",
		},
	} {
		for _, kind := range kinds {
			all[schema.ParseGroupKind(kind)] = tier
		}
	}
	return all
}()

// waves groups the objects that do not depend on each other. One of a kind with no tier may depend on any other kind, so
// nothing passes it.
func waves[T any](objects []T, kindOf func(T) schema.GroupKind) (all [][]T) {
	for len(objects) > 0 {
		kind := kindOf(objects[0])
		_, tiered := tiers[kind]
		end := slices.IndexFunc(objects, func(obj T) bool {
			_, ok := tiers[kindOf(obj)]
			return ok != tiered || !tiered && kindOf(obj) != kind
		})
		if end < 0 {
			end = len(objects)
		}
		var byTier [3][]T
		for _, obj := range objects[:end] {
			tier := tiers[kindOf(obj)]
			byTier[tier] = append(byTier[tier], obj)
		}
		all, objects = append(all, slices.DeleteFunc(byTier[:], func(wave []T) bool { return wave == nil })...), objects[end:]
	}
	return all
}

// each calls f for the items in order, with up to limit calls at once. A panic in one reaches the caller.
func each[T any](items []T, limit int, f func(T)) {
	if limit == 1 || len(items) == 1 {
		for _, item := range items {
			f(item)
		}
		return
	}
	var workers sync.WaitGroup
	var next atomic.Int64
	var panicked atomic.Pointer[any]
	for range min(limit, len(items)) {
		workers.Go(func() {
			defer func() {
				if value := recover(); value != nil {
					panicked.Store(&value)
				}
			}()
			for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
				f(items[i])
			}
		})
	}
	if workers.Wait(); panicked.Load() != nil {
		panic(*panicked.Load())
	}
}
