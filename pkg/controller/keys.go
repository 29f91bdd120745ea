package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"

	knative "knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// ForKeys returns a controller of things that are not objects, such as the teams that pods are labelled with, or the
// buckets of a cloud. reconcile is called for each key that list returns, as Reconcile is for an object. A key has no
// status, Events, finalizer or children.
//
// list is a reconcile of its own: its reads are tracked, a failure is retried and keeps the last keys, and it can return
// reconciler.RequeueAfter beside the keys to poll. A key that it no longer returns is forgotten. So list what has to be
// cleaned up too, which also holds across a restart.
//
// A key is named as fmt.Sprint prints it, which must tell keys apart and be the same on every replica.
// [Controller.Enqueue] and [Source] take that Name, with no Namespace.
func ForKeys[K comparable](ctx context.Context, list func(context.Context) ([]K, error), reconcile func(context.Context, K) error, options ...Option) (*Controller, error) {
	scope := host.ScopeFrom(ctx)
	if scope == nil {
		return nil, host.ErrNoScope
	}
	s, err := settingsOf(options)
	if err != nil {
		return nil, err
	}
	switch {
	case list == nil || reconcile == nil:
		return nil, errors.New("ForKeys needs two functions")
	case s.finalizer != "" || s.conditions != nil || s.foreign || s.optional || s.only != nil || s.when != nil:
		return nil, errors.New("the options FinalizerName, Conditions, Foreign, Optional, Only and When are for objects, not for ForKeys")
	}
	k := &keyed[K]{scope: scope, list: list, reconcile: reconcile, lists: map[loop.Key]*keyList[K]{}}
	err = prioritize(s, func(key loop.Key) (K, bool) {
		value, _, listed := k.find(key)
		return value, listed
	})
	if err != nil {
		return nil, err
	}
	s.loop.Reconcile, s.loop.Promote, s.loop.Demote = k.run, k.promote, k.demote
	return s.start(ctx, scope)
}

// Only the keys that stand for a call of list have a namespace.
const listNamespace = "(list)"

// keyed lists the keys once for each bucket that this replica leads, so that no replica depends on another's list.
type keyed[K comparable] struct {
	scope     *host.Scope
	list      func(context.Context) ([]K, error)
	reconcile func(context.Context, K) error

	// mu is taken under the loop's lock, and so is never held while calling the loop.
	mu    sync.RWMutex
	lists map[loop.Key]*keyList[K]
}

type keyList[K comparable] struct {
	bucket knative.Bucket
	// keys is replaced whole, and is nil until the first list.
	keys map[loop.Key]K
}

// listKeyOf finds a key that is in the bucket.
func listKeyOf(bucket knative.Bucket) loop.Key {
	for i := 0; ; i++ {
		if key := (loop.Key{Namespace: listNamespace, Name: strconv.Itoa(i)}); bucket.Has(key) {
			return key
		}
	}
}

// promote is also how the loop resyncs a bucket.
func (k *keyed[K]) promote(bucket knative.Bucket, enqueue func(loop.Key)) error {
	listKey := listKeyOf(bucket)
	k.mu.Lock()
	if k.lists[listKey] == nil {
		k.lists[listKey] = &keyList[K]{bucket: bucket}
	}
	keys := k.lists[listKey].keys
	k.mu.Unlock()
	enqueue(listKey)
	for key := range keys {
		enqueue(key)
	}
	return nil
}

func (k *keyed[K]) demote(bucket knative.Bucket) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.lists, listKeyOf(bucket))
}

// find returns what a key stands for, and the key of its bucket's list.
func (k *keyed[K]) find(key loop.Key) (value K, listKey loop.Key, listed bool) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	for listKey, list := range k.lists {
		if list.bucket.Has(key) {
			value, listed = list.keys[key]
			return value, listKey, listed
		}
	}
	return value, listKey, false
}

func (k *keyed[K]) run(run *loop.Run) error {
	value, listKey, listed := k.find(run.Key())
	switch {
	case listed:
		return k.reconcile(run, value)
	case run.Key() == listKey:
		return k.relist(run)
	}
	// The key has left the list, or somebody knows of it before the list does.
	run.Gone()
	k.scope.Loop.Enqueue(listKey, loop.Trigger{Reason: loop.Enqueued})
	return nil
}

// relist queues the bucket's keys that have come, changed or gone.
func (k *keyed[K]) relist(run *loop.Run) error {
	keys, err := k.named(run)
	if keys == nil {
		return err
	}
	k.mu.Lock()
	list := k.lists[run.Key()]
	if list == nil {
		k.mu.Unlock()
		return nil // The bucket was released without waiting for this.
	}
	maps.DeleteFunc(keys, func(key loop.Key, _ K) bool { return !list.bucket.Has(key) })
	last := list.keys
	list.keys = keys
	k.mu.Unlock()

	reason := loop.Changed
	if last == nil {
		reason = loop.Initial
	}
	for key, value := range keys {
		if was, known := last[key]; !known || was != value {
			k.scope.Loop.Enqueue(key, loop.Trigger{Reason: reason})
		}
	}
	for key := range last {
		if _, kept := keys[key]; !kept {
			k.scope.Loop.Enqueue(key, loop.Trigger{Reason: loop.Deleted})
		}
	}
	return err
}

// named calls list. It returns nil unless that has finished.
func (k *keyed[K]) named(ctx context.Context) (map[loop.Key]K, error) {
	values, err := k.list(ctx)
	if verdict := loop.Judge(err); verdict.Result.Failed() || verdict.Backoff {
		return nil, err
	}
	keys := make(map[loop.Key]K, len(values))
	for _, value := range values {
		key := loop.Key{Name: fmt.Sprint(value)}
		if other, taken := keys[key]; taken && other != value {
			return nil, fmt.Errorf("the keys %#v and %#v are both named %q: give %T a String method that tells them apart", other, value, key.Name, value)
		}
		keys[key] = value
	}
	return keys, err
}
