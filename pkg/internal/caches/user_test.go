package caches

import (
	"testing"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
)

func TestAnInformerInAnotherWrapperIsTheSameCache(t *testing.T) {
	type wrapper struct{ cache.SharedIndexInformer }
	user := NewRegistry(t.Context(), nil, 0, zap.NewNop()).NewUser()
	newInformer := func() cache.SharedIndexInformer {
		return cache.NewSharedIndexInformer(&cache.ListWatch{}, &corev1.Pod{}, 0, nil)
	}
	informer := newInformer()
	first := user.Inject(&wrapper{informer})
	if user.Inject(&wrapper{informer}) != first {
		t.Error("one informer has two caches")
	}
	if user.Inject(newInformer()) == first {
		t.Error("two informers have one cache")
	}
}
