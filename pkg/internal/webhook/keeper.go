package webhook

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/retry"
)

const (
	firstRetry      = 100 * time.Millisecond
	slowestRetry    = 5 * time.Second
	passTimeout     = 30 * time.Second
	withdrawTimeout = 5 * time.Second
)

// keeper runs the one loop that looks after the certificates and the registration. Watches only wake it: each pass
// reads from the API server, so that no replica undoes another's work from a stale cache.
type keeper struct {
	logger    *zap.Logger
	now       func() time.Time
	certs     *certificates
	registrar *registrar

	// pace bounds the cost of a tool that keeps putting its own version of an object back.
	pace     *rate.Limiter
	wake     chan struct{}
	watches  []*watcher
	watchers sync.WaitGroup

	mu      sync.Mutex
	current error // what problem returns
	logged  string
}

// watcher is the watch on one object. Its ended is nil before the first, and closed when the latest is over.
type watcher struct {
	open  func(context.Context) (watch.Interface, error)
	ended chan struct{}
}

func newKeeper(opts Options, host string) *keeper {
	name, api := ConfigurationName(opts.Component, opts.Namespace), opts.Client.AdmissionregistrationV1()
	certs := &certificates{
		host: host, lifetime: authorityLifetime, logger: opts.Logger,
		secret: object[*corev1.Secret]{
			client: opts.Client.CoreV1().Secrets(opts.Namespace), namespace: opts.Namespace, name: SecretName(opts.Component),
			kind: corev1.SchemeGroupVersion.WithKind("Secret"), empty: &corev1.Secret{},
		},
	}
	r := &registrar{
		opts: opts, started: time.Now(), yields: map[string]yield{},
		kinds: &kinds{
			client: opts.Client, logger: opts.Logger,
			resources: map[schema.GroupVersionKind]string{}, problems: map[string]error{},
		},
		mutating: object[*registrationv1.MutatingWebhookConfiguration]{
			client: api.MutatingWebhookConfigurations(), name: name, empty: &registrationv1.MutatingWebhookConfiguration{},
			kind: registrationv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"),
		},
		validating: object[*registrationv1.ValidatingWebhookConfiguration]{
			client: api.ValidatingWebhookConfigurations(), name: name, empty: &registrationv1.ValidatingWebhookConfiguration{},
			kind: registrationv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"),
		},
	}
	return &keeper{
		logger: opts.Logger, now: time.Now, certs: certs, registrar: r,
		pace:    rate.NewLimiter(1, 20),
		wake:    make(chan struct{}, 1),
		watches: []*watcher{{open: certs.secret.watch}, {open: r.mutating.watch}, {open: r.validating.watch}},
		current: errors.New("the admission handlers are not registered yet"),
	}
}

func (k *keeper) run(ctx context.Context, hooks []*Hook) {
	defer k.watchers.Wait()
	for delay := firstRetry; k.pace.Wait(ctx) == nil; {
		var due time.Time
		var resolved bool
		err := k.watch(ctx)
		if err == nil {
			due, resolved, err = k.pass(ctx, hooks)
		}
		if ctx.Err() != nil {
			break
		}
		if !lostRace(err) {
			k.report(err)
		}
		wait := due.Sub(k.now())
		if err != nil || !resolved {
			wait, delay = delay, min(2*delay, slowestRetry)
		} else {
			delay = firstRetry
		}
		select {
		case <-ctx.Done():
		case <-k.wake:
		case <-time.After(wait):
		}
	}
	// The limiter gives up early on a context with a deadline.
	<-ctx.Done()
}

// watch opens the watches that are not running. The pass that follows sees whatever they missed.
func (k *keeper) watch(ctx context.Context) error {
	for _, w := range k.watches {
		if w.ended != nil {
			select {
			case <-w.ended:
			default:
				continue
			}
		}
		events, err := w.open(ctx)
		if err != nil {
			return err
		}
		ended := make(chan struct{})
		w.ended = ended
		k.watchers.Go(func() {
			defer k.poke()
			defer close(ended)
			defer events.Stop()
			for event := range events.ResultChan() {
				if event.Type == watch.Error {
					k.logger.Debug("A watch of the webhook's failed", zap.Error(apierrors.FromObject(event.Object)))
					return
				}
				k.poke()
			}
		})
	}
	return nil
}

func (k *keeper) poke() {
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

// pass puts everything right. It returns when the next is due, and whether every hook's kind is known.
func (k *keeper) pass(ctx context.Context, hooks []*Hook) (due time.Time, resolved bool, err error) {
	discovering, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	resolved = k.registrar.kinds.resolve(discovering, hooks)

	ctx, cancel = context.WithTimeout(ctx, passTimeout)
	defer cancel()
	// The Secret is read second, so a write that does not conflict never carries an older bundle than it replaces.
	configurations, err := k.registrar.read(ctx)
	if err != nil {
		return due, resolved, err
	}
	all, err := k.certs.load(ctx, k.now())
	if err != nil {
		return due, resolved, err
	}
	yields := make([]time.Time, len(configurations))
	for i, live := range configurations {
		if yields[i], err = k.registrar.register(ctx, live, hooks, all.bundle(), k.now()); err != nil {
			return due, resolved, err
		}
	}
	due, err = k.certs.advance(all, k.now())
	for _, until := range yields {
		due = earliest(due, until)
	}
	return due, resolved, err
}

// report logs each new error once. A server that was in order stays ready through a failure to check on it: otherwise
// a hiccup of the API server would take every replica out of the Service at once.
func (k *keeper) report(err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err == nil || k.current != nil || refusedWrite(err) {
		k.current = err
	}
	switch {
	case err == nil && k.logged != "":
		k.logged = ""
		k.logger.Info("The webhook's certificates and registration are in order")
	case err != nil && k.logged != err.Error():
		k.logged = err.Error()
		k.logger.Warn("Cannot keep the webhook's certificates and registration in order; retrying", zap.Error(err))
	}
}

func (k *keeper) problem() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.current
}

func (k *keeper) withdraw(ctx context.Context) {
	if k.certs.serving.Load() == nil {
		return // nothing is registered before there is a certificate
	}
	ctx, cancel := context.WithTimeout(ctx, withdrawTimeout)
	defer cancel()
	if err := retry.OnError(retry.DefaultRetry, lostRace, func() error { return k.registrar.withdraw(ctx) }); err != nil {
		k.logger.Warn("The webhook's URL is still registered; the API server will ignore its failures", zap.Error(err))
	}
}
