package webhook

import (
	"cmp"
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
	problems  *problems

	// These are set before run.
	hooks      []*Hook
	converters []*Converter
	// crds has the CRDs that have been found, by kind.
	crds map[schema.GroupKind]*watchedCRD

	// pace bounds the cost of a tool that keeps putting its own version of an object back.
	pace     *rate.Limiter
	wake     chan struct{}
	watchers sync.WaitGroup
}

type watchedCRD struct {
	crd
	watcher watcher
	// registered is set once the CRD has led to a replica.
	registered bool
}

// watcher is the watch on one object. Its ended is nil before the first, and closed when the latest is over.
type watcher struct {
	open  func(context.Context) (watch.Interface, error)
	ended chan struct{}
}

func newKeeper(opts Options, host string) *keeper {
	name, api := ConfigurationName(opts.Component, opts.Namespace), opts.Client.AdmissionregistrationV1()
	certs := &certificates{
		host: host, lifetime: authorityLifetime, logger: opts.Logger, tokens: &tokens{},
		secret: object[*corev1.Secret]{
			client: opts.Client.CoreV1().Secrets(opts.Namespace), namespace: opts.Namespace, name: SecretName(opts.Component),
			kind: corev1.SchemeGroupVersion.WithKind("Secret"), empty: &corev1.Secret{},
		},
	}
	r := &registrar{
		opts: opts, started: time.Now(), yields: map[string]yield{},
		kinds: &kinds{client: opts.Client, resources: map[schema.GroupVersionKind]string{}}, tokens: certs.tokens,
		mutating: object[*registrationv1.MutatingWebhookConfiguration]{
			client: api.MutatingWebhookConfigurations(), name: name, empty: &registrationv1.MutatingWebhookConfiguration{},
			kind: registrationv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"),
		},
		validating: object[*registrationv1.ValidatingWebhookConfiguration]{
			client: api.ValidatingWebhookConfigurations(), name: name, empty: &registrationv1.ValidatingWebhookConfiguration{},
			kind: registrationv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"),
		},
	}
	r.first = r.mutating
	r.first.name = firstPrefix + name
	return &keeper{
		logger: opts.Logger, now: time.Now, certs: certs, registrar: r,
		pace:     rate.NewLimiter(1, 20),
		wake:     make(chan struct{}, 1),
		crds:     map[schema.GroupKind]*watchedCRD{},
		problems: &problems{logger: opts.Logger, server: errors.New("the webhooks are not registered yet"), parts: map[string]error{}},
	}
}

func (k *keeper) run(ctx context.Context) {
	defer k.watchers.Wait()
	watches := []*watcher{{open: k.certs.secret.watch}}
	if len(k.hooks) > 0 {
		for _, mutating := range k.registrar.mutatingFor(k.hooks) {
			watches = append(watches, &watcher{open: mutating.watch})
		}
		watches = append(watches, &watcher{open: k.registrar.validating.watch})
	}
	for delay := firstRetry; k.pace.Wait(ctx) == nil; {
		var due time.Time
		var resolved bool
		err := k.watch(ctx, watches...)
		if err == nil {
			due, resolved, err = k.pass(ctx)
		}
		if ctx.Err() != nil {
			break
		}
		if !lostRace(err) {
			k.problems.reportServer(err)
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
func (k *keeper) watch(ctx context.Context, watches ...*watcher) error {
	for _, w := range watches {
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

// pass puts everything right. It returns when the next is due, and whether every hook and converter is registered.
func (k *keeper) pass(running context.Context) (due time.Time, resolved bool, err error) {
	resolved = k.resolveHooks(running)
	selected := selectionsOf(k.hooks)
	k.registrar.follow(selected)

	ctx, cancel := context.WithTimeout(running, passTimeout)
	defer cancel()
	// The Secret is read last, so a write that does not conflict never carries an older bundle than it replaces.
	configurations, err := k.readConfigurations(ctx)
	if err != nil {
		return due, resolved, err
	}
	conversions := k.readCRDs(ctx, running)
	all, err := k.certs.load(ctx, k.now())
	if err != nil {
		return due, resolved, err
	}
	var yields []time.Time
	trusted := true
	for kind, live := range conversions {
		until, err := k.registrar.register(ctx, live, []entry{conversionEntry(k.registrar.opts)}, all.bundle(), k.now())
		k.reportCRD(kind, err)
		yields, trusted = append(yields, until), trusted && err == nil
	}
	for _, live := range configurations {
		until, err := k.registrar.register(ctx, live, k.registrar.entries(live, k.hooks, selected), all.bundle(), k.now())
		if err != nil {
			return due, resolved, err
		}
		yields = append(yields, until)
	}
	selected.markRegistered()
	if !trusted || len(conversions) < len(k.crds) {
		// A CRD may lack the newest authority.
		return due, false, nil
	}
	due, err = k.certs.advance(all, k.now())
	for _, until := range yields {
		due = earliest(due, until)
	}
	return due, resolved && len(conversions) == len(k.converters), err
}

// resolveHooks looks for the kinds that are not yet known, and says whether it has them all.
func (k *keeper) resolveHooks(running context.Context) bool {
	ctx, cancel := context.WithTimeout(running, passTimeout)
	defer cancel()
	resolved := true
	for _, hook := range k.hooks {
		var problem error
		for _, kind := range hook.Kinds {
			_, err := k.registrar.kinds.find(ctx, kind)
			problem = cmp.Or(problem, err)
		}
		if running.Err() == nil {
			k.problems.reportPart(hook.Name, problem)
		}
		resolved = resolved && problem == nil
	}
	return resolved
}

// readConfigurations reads nothing for a process that only converts, which then needs no permission for them.
func (k *keeper) readConfigurations(ctx context.Context) ([]configuration, error) {
	if len(k.hooks) == 0 {
		return nil, nil
	}
	return k.registrar.read(ctx, k.hooks)
}

// readCRDs returns the CRDs that it can read, and watches them until running ends. The others block nothing else.
func (k *keeper) readCRDs(ctx, running context.Context) map[schema.GroupKind]configuration {
	all := map[schema.GroupKind]configuration{}
	for _, converter := range k.converters {
		live, err := k.readCRD(ctx, running, converter)
		if err == nil {
			all[converter.Kind] = live
			continue
		}
		if running.Err() == nil {
			k.reportCRD(converter.Kind, err)
		}
	}
	return all
}

func (k *keeper) readCRD(ctx, running context.Context, converter *Converter) (configuration, error) {
	if k.crds[converter.Kind] == nil {
		found, err := k.registrar.crdOf(ctx, converter)
		if err != nil {
			return configuration{}, err
		}
		k.crds[converter.Kind] = &watchedCRD{crd: found, watcher: watcher{open: found.watch}}
	}
	c := k.crds[converter.Kind]
	if err := k.watch(running, &c.watcher); err != nil {
		return configuration{}, err
	}
	return c.read(ctx)
}

// reportCRD keeps a converter that was registered ready through a failure to check on it, as reportServer does.
func (k *keeper) reportCRD(kind schema.GroupKind, err error) {
	c := k.crds[kind]
	if c != nil && c.registered && err != nil && !refusedWrite(err) && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		k.logger.Debug("Cannot check a CRD's conversion", zap.Error(err))
		return
	}
	if c != nil {
		c.registered = err == nil
	}
	k.problems.reportPart(kind.String(), err)
}

func (k *keeper) withdraw(ctx context.Context) {
	if k.certs.serving.Load() == nil {
		return // nothing is registered before there is a certificate
	}
	ctx, cancel := context.WithTimeout(ctx, withdrawTimeout)
	defer cancel()
	err := retry.OnError(retry.DefaultRetry, lostRace, func() error {
		all, err := k.readConfigurations(ctx)
		for _, c := range k.crds {
			if live, err := c.read(ctx); err == nil {
				all = append(all, live)
			}
		}
		for _, live := range all {
			err = cmp.Or(err, k.registrar.withdraw(ctx, live))
		}
		return err
	})
	if err != nil {
		k.logger.Warn("The webhook's URL is still registered; the API server will ignore its failures", zap.Error(err))
	}
}
