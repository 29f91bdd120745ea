package host

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
	"knative.dev/pkg/logging"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
)

// ErrNoScope is the answer to a context that no host made.
var ErrNoScope = errors.New("the context is not a controller's: pass the one given to its constructor or to Reconcile")

// Scope is one definition's share of a host. Its constructor, and each of its reconciles, finds it in the context.
type Scope struct {
	Host   *Host
	Name   string
	Logger *zap.Logger
	Caches *caches.User

	// These are set while the definition is built. An adapted one can have them all.
	Loop       *loop.Loop
	Hooks      []*webhook.Hook
	Converters []*webhook.Converter
	Checks     []HealthCheck
	// Authenticators answer TokenReviews, by path.
	Authenticators map[string]http.Handler
	// Adapted is set if the definition was written for another framework.
	Adapted bool
	// LegacyName, if set, is what Knative called the controller in its metrics.
	LegacyName string
	// Optional, if set, is a cache whose kind need not be installed.
	Optional *caches.Cache
	// Cleanups is what a native controller does for a deleted object, after its own Finalize.
	Cleanups []Cleanup

	ctx        context.Context
	err        error
	background []func(context.Context)
	started    atomic.Bool
	ready      atomic.Bool

	leaderWork  []func(context.Context) error
	unforwarded rate.Sometimes
}

// Cleanup is run for a terminating object that has the finalizer, which goes once all its cleanups return nil.
type Cleanup struct {
	Finalizer string
	Run       func(ctx context.Context, owner kube.Object) error
	// Begin, if set, is called before each Reconcile and Finalize.
	Begin func(*loop.Run)
	// Observe, if set, sees every event of the controller's own objects before the key is queued. It must not block.
	Observe func(caches.Event)
}

type scopeKey struct{}

// NewScope returns a scope that blocks nothing unless it is one of the host's Scopes.
func (h *Host) NewScope(name string) *Scope {
	s := &Scope{Host: h, Name: name, Logger: h.Logger(name), Caches: h.Caches.NewUser()}
	s.unforwarded.Interval = time.Minute
	ctx := logr.NewContext(logging.WithLogger(h.ctx, s.Logger.Sugar()), zapr.NewLogger(s.Logger))
	s.ctx = scopeContext{ctx, s}
	return s
}

// ScopeFrom returns the scope of a constructor's or a reconcile's context, or nil.
func ScopeFrom(ctx context.Context) *Scope {
	s, _ := ctx.Value(scopeKey{}).(*Scope)
	return s
}

// Context is what the constructor gets. It ends when the host stops.
func (s *Scope) Context() context.Context { return s.ctx }

// Controller implements [kube.Caller].
func (s *Scope) Controller() string { return cmp.Or(s.Name, kube.Shared) }

// Building reports whether the host has yet to start, so that what is asked for now holds the definition up.
func (s *Scope) Building() bool { return !s.started.Load() }

// Fail makes the build fail. It is for functions that a constructor calls and that return no error.
func (s *Scope) Fail(err error) {
	if s.Building() {
		s.err = errors.Join(s.err, err)
	}
}

// Go adds a function that runs on every replica from when the definition starts, and returns when its context ends.
func (s *Scope) Go(f func(context.Context)) { s.background = append(s.background, f) }

// NewLoop makes the scope's loop, whose runs inherit the values of ctx.
func (s *Scope) NewLoop(ctx context.Context, spec loop.Spec) (*loop.Loop, error) {
	if s.Loop != nil || !s.Building() {
		return nil, errors.New("a definition makes one controller, in its constructor")
	}
	h := s.Host
	spec.Workers = cmp.Or(spec.Workers, h.Workers)
	// The loop ends with the host, whatever the constructor has done to its context.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(s.ctx, cancel)
	var err error
	s.Loop, err = loop.New(ctx, loop.Env{
		Name: s.Name, Logger: s.Logger, Cluster: h.Cluster, Caches: s.Caches, Instruments: h.Instruments,
		Tracer: h.Tracer, Observe: h.Observe, Manual: h.Manual, Strict: h.Strict, Unsynced: s.unsynced, Stock: h.Stock,
	}, spec)
	return s.Loop, err
}

// scopeContext notices the informers that are taken from it, since an injected Get is a plain Value.
type scopeContext struct {
	context.Context
	scope *Scope
}

func (c scopeContext) Value(key any) any {
	if key == (scopeKey{}) || key == (kube.CallerKey{}) {
		return c.scope
	}
	value := c.Context.Value(key)
	if used := c.scope.use(value); used != nil && !c.scope.Building() {
		awaitSynced(used, c.Done()) // Until then its lister would say that nothing exists.
	}
	return value
}
