package shard

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
)

var (
	errExpired  = errors.New("leadership lost: the membership Lease was not renewed in time")
	errExpelled = errors.New("leadership lost: the membership Lease was fenced or deleted")
	errTaken    = errors.New("leadership lost: the bucket's Lease was taken or deleted")
	errEnded    = errors.New("leadership was handed over")
)

// tenure is an unbroken stretch of membership. Every term lies within one. A nil tenure is one that has ended.
type tenure struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	since    uint64 // the sequence of its first record
	deadline atomic.Pointer[time.Time]
	timer    *time.Timer
}

func newTenure(ctx context.Context, since uint64, deadline time.Time) *tenure {
	t := &tenure{since: since}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	t.deadline.Store(&deadline)
	t.timer = time.AfterFunc(time.Until(deadline), func() { t.cancel(errExpired) })
	return t
}

// valid reads the clock, because after a freeze a worker may run before the timer does. It reads the wall clock too,
// because the monotonic one stands still while a machine is suspended.
func (t *tenure) valid() bool {
	if t == nil {
		return false
	}
	if deadline, now := *t.deadline.Load(), time.Now(); !now.Before(deadline) || now.UnixNano() >= deadline.UnixNano() {
		t.cancel(errExpired)
	}
	return t.ctx.Err() == nil
}

// extend moves the deadline, unless it is too late.
func (t *tenure) extend(deadline time.Time) bool {
	if !t.valid() {
		return false
	}
	t.deadline.Store(&deadline)
	t.timer.Reset(time.Until(deadline))
	return true
}

func (t *tenure) end(cause error) {
	if t != nil {
		t.timer.Stop()
		t.cancel(cause)
	}
}

// claim is a bucket that this replica lists in its record: from before a term begins until it has drained.
type claim struct {
	since uint64 // the sequence of the first record with it
	term  *term  // nil until it leads
}

// term is one spell of leading a bucket.
type term struct {
	lease    types.UID
	handOver signal
	cancel   context.CancelCauseFunc
}

// begin leads a bucket until it is handed over or lost, and then withdraws the claim. The caller holds e.mu.
func (e *Elector) begin(id bucketID, lease types.UID) *term {
	tenure, c := e.tenure, e.controllers[id.controller]
	ctx, cancel := context.WithCancelCause(tenure.ctx)
	t := &term{lease: lease, handOver: make(signal, 1), cancel: cancel}
	held := func() error {
		if !tenure.valid() && ctx.Err() == nil {
			cancel(context.Cause(tenure.ctx)) // Another goroutine is part-way through cancelling the terms.
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return nil
	}
	bucket := c.buckets[id.index]
	logger := e.logger.With(zap.String("controller", c.name), zap.String("bucket", bucket.Name()))
	go func() {
		logger.Info("Leading")
		drain := c.lead(ctx, bucket, held)
		select {
		case <-t.handOver:
			logger.Info("Handing over")
		case <-ctx.Done():
			logger.Warn("No longer leading", zap.Error(context.Cause(ctx)))
		}
		if drain != nil {
			drain()
		}
		cancel(errEnded)

		e.mu.Lock()
		defer e.mu.Unlock()
		e.withdraw(id)
	}()
	return t
}

func (e *Elector) withdraw(id bucketID) {
	delete(e.claims, id)
	e.dirty.raise()
	e.wake.raise()
}
