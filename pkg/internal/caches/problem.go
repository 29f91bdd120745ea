package caches

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// unreadable is a list that arrived and could not be used, as when one object does not fit the Go type.
type unreadable struct{ error }

// refused tells what somebody must fix from trouble that passes.
func refused(err error) bool {
	return err != nil && (apierrors.IsForbidden(err) || meta.IsNoMatchError(err) || errors.As(err, &unreadable{}))
}

// Problem says why the cache is not being kept up to date, or is nil.
func (c *Cache) Problem() (problem error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.parts {
		if refused(p.problem) || problem == nil {
			problem = p.problem
		}
	}
	return problem
}

// Refusal is the Problem if it will last, so that nobody should act on what the cache holds.
func (c *Cache) Refusal() error {
	if err := c.Problem(); refused(err) {
		return err
	}
	return nil
}

func (p *part) failed(ctx context.Context, _ *cache.Reflector, err error) {
	var status apierrors.APIStatus
	var network net.Error
	switch {
	case ctx.Err() != nil, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err), apierrors.IsNotFound(err):
		// The next attempt lists again, and its watch tells of a missing CRD in better words.
	case errors.As(err, &status), errors.As(err, &network):
		p.setProblem(err)
	default:
		p.setProblem(unreadable{err})
	}
}

func (p *part) Answered(t kube.Target, err error) {
	switch {
	case apierrors.IsForbidden(err):
		p.setProblem(fmt.Errorf("%w: grant list and watch on %s", err, t.Resource.GroupResource()))
	case err != nil:
		p.setProblem(err)
	default:
		p.resume()
	}
}

// resume handles a watch that has begun. That alone does not end a refusal: the informer may have yet to learn what
// happened meanwhile, and a read would report objects absent that exist.
func (p *part) resume() {
	if !closed(p.filled) {
		return // Being filled is what ends its problem.
	}
	c := p.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.problem == nil || p.stopRecovery != nil {
		return
	}
	barrier := asking(nil, false)
	if at := p.location.Load(); refused(p.problem) && at != nil {
		barrier.unsure = []liveList{{part: p, name: cache.ObjectName{Namespace: at.namespace}}}
	}
	ctx, stop := context.WithCancel(c.ctx)
	p.stopRecovery = stop
	go func() {
		if barrier.Wait(ctx) == nil {
			p.changeProblem(ctx, nil)
		}
	}()
}

func (p *part) setProblem(err error) { p.changeProblem(p.cache.ctx, err) }

// changeProblem does nothing once ctx has ended. It logs only when a watch starts to fail, fails in a new way, or
// recovers.
func (p *part) changeProblem(ctx context.Context, err error) {
	c := p.cache
	c.mu.Lock()
	if ctx.Err() != nil {
		c.mu.Unlock()
		return
	}
	if p.stopRecovery != nil {
		p.stopRecovery()
		p.stopRecovery = nil
	}
	was := p.problem
	if err != nil && !refused(err) && refused(was) {
		err = was // An outage on top of a refusal leaves the cache as far behind.
	}
	p.problem = err
	changed := (was == nil) != (err == nil) || refused(was) != refused(err) || apierrors.IsForbidden(was) != apierrors.IsForbidden(err)
	if changed {
		close(c.troubled)
		c.troubled = make(chan struct{})
	}
	c.mu.Unlock()
	if !changed {
		return
	}
	c.logProblem(was, err)
	// Reads of a filled cache have just begun, or ceased, to fail.
	if c.Synced() && refused(was) != refused(err) {
		c.wakeAll()
	}
}

// logProblem speaks of an outage once, and not for each of the caches that it breaks.
func (c *Cache) logProblem(was, is error) {
	log := c.registry.log.With(zap.String("watch", c.Name()))
	if c.cluster.Name != "" {
		log = log.With(zap.String("cluster", c.cluster.Name))
	}
	failing := func() { log.Warn("Cannot watch; trying until it works", zap.Error(is)) }
	working := func() { log.Info("Watching again") }
	switch {
	case refused(is):
		failing()
	case is != nil:
		c.registry.outages.Do(failing)
	case refused(was):
		working()
	default:
		c.registry.recoveries.Do(working)
	}
}
