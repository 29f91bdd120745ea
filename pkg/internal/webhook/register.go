package webhook

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Replicas can want different things: two versions in a rollout, or a developer's process beside a Deployment. So a
// writer records when it started and a digest of what it wrote. An older replica that finds the digest intact knows
// that this is no drift, and gives way for yieldFor. Then it writes its own, in case the newer one is gone; a newer
// one that is still there takes the registration back at once.
const (
	startedAnnotation = "trimtab.dev/registrant-started"
	digestAnnotation  = "trimtab.dev/registration-digest"
	yieldFor          = 5 * time.Minute
)

// configuration is a webhook configuration of either kind, as just read.
type configuration struct {
	mutating bool
	kind     string
	meta     *metav1.ObjectMeta
	entries  []entry
	put      func(context.Context, []entry) error
}

// yield is a newer replica's registration that this one is leaving alone.
type yield struct {
	to    string
	until time.Time
}

// registrar keeps the two webhook configurations.
type registrar struct {
	opts       Options
	started    time.Time
	kinds      *kinds
	mutating   object[*registrationv1.MutatingWebhookConfiguration]
	validating object[*registrationv1.ValidatingWebhookConfiguration]
	yields     map[string]yield // by kind of configuration
}

func (r *registrar) read(ctx context.Context) ([]configuration, error) {
	m, err := r.mutating.get(ctx)
	if err != nil {
		return nil, err
	}
	v, err := r.validating.get(ctx)
	if err != nil {
		return nil, err
	}
	validating, err := convert[entry](v.Webhooks)
	return []configuration{{
		mutating: true, kind: r.mutating.kind.Kind, meta: &m.ObjectMeta, entries: m.Webhooks,
		put: func(ctx context.Context, entries []entry) error {
			m.Webhooks = entries
			return r.mutating.put(ctx, m)
		},
	}, {
		kind: r.validating.kind.Kind, meta: &v.ObjectMeta, entries: validating,
		put: func(ctx context.Context, entries []entry) (err error) {
			if v.Webhooks, err = convert[registrationv1.ValidatingWebhook](entries); err != nil {
				return err
			}
			return r.validating.put(ctx, v)
		},
	}}, err
}

// register makes live hold the hooks and the bundle. If it gives way to a newer replica, it returns until when.
func (r *registrar) register(ctx context.Context, live configuration, hooks []*Hook, bundle []byte, now time.Time) (time.Time, error) {
	want := r.entries(live, hooks)
	wantDigest, err := digest(want)
	if err != nil {
		return time.Time{}, err
	}
	liveDigest, err := digest(live.entries)
	if err != nil {
		return time.Time{}, err
	}
	var until time.Time
	if wantDigest == liveDigest {
		delete(r.yields, live.kind)
	} else if until = r.yieldUntil(live, liveDigest, now); !until.IsZero() {
		want = live.entries
	} else {
		metav1.SetMetaDataAnnotation(live.meta, startedAnnotation, r.started.UTC().Format(time.RFC3339Nano))
		metav1.SetMetaDataAnnotation(live.meta, digestAnnotation, wantDigest)
	}
	want = withBundle(want, bundle)
	if equality.Semantic.DeepEqual(want, live.entries) {
		return until, nil
	}
	if err := live.put(ctx, want); err != nil {
		return until, err
	}
	if until.IsZero() {
		delete(r.yields, live.kind)
	}
	r.opts.Logger.Info("Registered the admission handlers", zap.String("kind", live.kind), zap.String("name", live.meta.Name), zap.Int("count", len(want)))
	return until, nil
}

// entries leaves out a hook whose kind is unknown, unless it is registered already: a lapse in discovery must not
// switch a guard off.
func (r *registrar) entries(live configuration, hooks []*Hook) []entry {
	var entries []entry
	for _, hook := range hooks {
		resource := r.kinds.resources[hook.Kind]
		if resource == "" {
			resource = registeredResource(hook, live.entries, r.opts)
		}
		if hook.Mutating == live.mutating && resource != "" {
			entries = append(entries, newEntry(hook, resource, r.opts))
		}
	}
	return entries
}

// yieldUntil is zero unless live is a newer replica's work, and its time is not up.
func (r *registrar) yieldUntil(live configuration, liveDigest string, now time.Time) time.Time {
	writer := live.meta.Annotations[startedAnnotation]
	started, err := time.Parse(time.RFC3339Nano, writer)
	if err != nil || !started.After(r.started) || live.meta.Annotations[digestAnnotation] != liveDigest {
		return time.Time{}
	}
	if r.yields[live.kind].to != writer {
		r.yields[live.kind] = yield{to: writer, until: now.Add(yieldFor)}
		r.opts.Logger.Info("A newer replica registered other admission handlers, or another address", zap.String("kind", live.kind))
	}
	if until := r.yields[live.kind].until; now.Before(until) {
		return until
	}
	return time.Time{}
}

// withdraw removes the entries that point at this process's URL, and no others.
func (r *registrar) withdraw(ctx context.Context) error {
	configurations, err := r.read(ctx)
	if err != nil {
		return err
	}
	for _, live := range configurations {
		others := slices.DeleteFunc(slices.Clone(live.entries), func(e entry) bool {
			return e.ClientConfig.URL != nil && strings.HasPrefix(*e.ClientConfig.URL, r.opts.URL+"/")
		})
		if len(others) == len(live.entries) {
			continue
		}
		delete(live.meta.Annotations, startedAnnotation)
		delete(live.meta.Annotations, digestAnnotation)
		if err := live.put(ctx, others); err != nil {
			return err
		}
	}
	return nil
}
