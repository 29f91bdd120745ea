package shard

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// watch keeps the view current until ctx ends. An informer would not do: it delivers a new listing object by object,
// which breaks the order that claims rely on, backs off for longer than a Lease lasts, and misses a stalled watch.
func (e *Elector) watch(ctx context.Context) {
	lastWorked := time.Now()
	for {
		err := e.listAndWatch(ctx)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			lastWorked = time.Now()
		} else {
			e.problems.set("watch", err)
			if time.Since(lastWorked) > e.duration {
				e.setSighted(false)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(e.retryInterval()):
		}
	}
}

// listAndWatch returns nil when a watch that had opened ends.
func (e *Elector) listAndWatch(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// This replica's own renewals are events, so a silence this long means that the watch has stalled.
	stalled := time.AfterFunc(e.duration, cancel)
	defer stalled.Stop()

	// There is no label selector, since a Lease of a bucket's name counts whoever made it.
	list, err := e.leases.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	e.mu.Lock()
	e.view.replace(list.Items)
	e.mu.Unlock()
	e.wake.raise()

	watcher, err := e.leases.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	e.problems.set("watch", nil)
	e.setSighted(true)
	for {
		select {
		case <-ctx.Done():
			return nil
		case event, open := <-watcher.ResultChan():
			lease, isLease := event.Object.(*coordinationv1.Lease)
			if !open || !isLease {
				if open && ctx.Err() == nil {
					e.logger.Sugar().Debugw("The Lease watch ended", "error", apierrors.FromObject(event.Object))
				}
				return nil
			}
			stalled.Reset(e.duration)
			e.observe(event.Type, lease)
		}
	}
}

func (e *Elector) observe(change watch.EventType, lease *coordinationv1.Lease) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.view.concerns(lease) {
		return
	}
	if change == watch.Deleted {
		e.view.remove(lease.Name)
	} else {
		e.view.put(lease)
	}
	if w := e.writes[lease.Name]; w != nil {
		w.overtaken = true
	}
	e.wake.raise()
}

func (e *Elector) setSighted(sighted bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.sighted != sighted {
		e.sighted = sighted
		e.dirty.raise()
	}
}
