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
	"k8s.io/apimachinery/pkg/runtime/schema"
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

// firstPrefix makes a configuration's name sort before others, which is the order in which they are called.
const firstPrefix = "0-"

// configuration is a webhook configuration of either kind, or a CRD's conversion, as just read.
type configuration struct {
	mutating bool
	first    bool
	kind     string
	meta     *metav1.ObjectMeta
	entries  []entry
	put      func(context.Context, []entry) error
}

func (c configuration) id() string { return c.kind + " " + c.meta.Name }

// yield is a newer replica's registration that this one is leaving alone.
type yield struct {
	to    string
	until time.Time
}

// registrar keeps the webhook configurations, and the conversion of CRDs.
type registrar struct {
	opts Options
	// started is when the process started, or a dynamic hook's selection last changed.
	started    time.Time
	kinds      *kinds
	tokens     *tokens
	mutating   object[*registrationv1.MutatingWebhookConfiguration]
	first      object[*registrationv1.MutatingWebhookConfiguration]
	validating object[*registrationv1.ValidatingWebhookConfiguration]
	yields     map[string]yield // by kind and name
}

// mutatingFor leaves out the first configuration unless a hook may move there, so that no other process needs
// permissions for it.
func (r *registrar) mutatingFor(hooks []*Hook) []object[*registrationv1.MutatingWebhookConfiguration] {
	all := []object[*registrationv1.MutatingWebhookConfiguration]{r.first, r.mutating}
	if slices.ContainsFunc(hooks, func(h *Hook) bool { return h.Mutating && h.Dynamic != nil && !h.Dynamic.SetsRules }) {
		return all
	}
	return all[1:]
}

func (r *registrar) read(ctx context.Context, hooks []*Hook) (all []configuration, err error) {
	for _, o := range r.mutatingFor(hooks) {
		m, err := o.get(ctx)
		if err != nil {
			return nil, err
		}
		m.Name = o.name
		all = append(all, configuration{
			mutating: true, first: o.name == r.first.name, kind: o.kind.Kind, meta: &m.ObjectMeta, entries: m.Webhooks,
			put: func(ctx context.Context, entries []entry) error {
				m.Webhooks = entries
				return o.put(ctx, m)
			},
		})
	}
	// A hook that moves from one to the other is added before it is removed, so that no request misses it.
	if len(all) == 2 && len(all[0].entries) > 0 {
		slices.Reverse(all)
	}
	v, err := r.validating.get(ctx)
	if err != nil {
		return nil, err
	}
	validating, err := convert[entry](v.Webhooks)
	return append(all, configuration{
		kind: r.validating.kind.Kind, meta: &v.ObjectMeta, entries: validating,
		put: func(ctx context.Context, entries []entry) (err error) {
			if v.Webhooks, err = convert[registrationv1.ValidatingWebhook](entries); err != nil {
				return err
			}
			return r.validating.put(ctx, v)
		},
	}), err
}

// follow makes this replica the newest writer when a selection changes. Otherwise the change would wait out yieldFor
// whenever the replica that started last is gone.
func (r *registrar) follow(selected selections) {
	for _, s := range selected {
		if s.since.After(r.started) {
			r.started = s.since
		}
	}
}

// register makes live hold want and the bundle. If it gives way to a newer replica, it returns until when.
func (r *registrar) register(ctx context.Context, live configuration, want []entry, bundle []byte, now time.Time) (time.Time, error) {
	own, foreign := splitForeign(live, want)
	next := live.entries
	var until time.Time
	if digest(want) != digest(own) {
		until = r.yieldUntil(live, digest(own), now)
		if until.IsZero() {
			metav1.SetMetaDataAnnotation(live.meta, startedAnnotation, r.started.UTC().Format(time.RFC3339Nano))
			metav1.SetMetaDataAnnotation(live.meta, digestAnnotation, digest(want))
			expressionsOf(want).record(live.meta)
			next = withExpressions(want, foreign)
		} else if live.kind == crdKind {
			// The newer writer of a CRD may be another program, with authorities of its own.
			return until, nil
		}
	}
	if next = withBundle(next, bundle); !equality.Semantic.DeepEqual(next, live.entries) {
		if err := live.put(ctx, next); err != nil {
			return until, err
		}
		r.opts.Logger.Info("Registered the webhooks", zap.String("kind", live.kind), zap.String("name", live.meta.Name), zap.Int("count", len(next)))
	}
	if until.IsZero() {
		delete(r.yields, live.id())
	}
	return until, nil
}

// entries leaves out a kind that is unknown, unless it is registered already: a lapse in discovery must not switch a
// guard off.
func (r *registrar) entries(live configuration, hooks []*Hook, selected selections) []entry {
	var entries []entry
	for _, hook := range hooks {
		if hook.Mutating != live.mutating {
			continue
		}
		rules := hook.ResolveRules(func(kind schema.GroupVersionKind) string { return r.kinds.resources[kind] })
		for _, kind := range hook.Kinds {
			if r.kinds.resources[kind] == "" {
				rules = withRegistered(rules, live.entries, entryName(hook, r.opts), kind.Group)
			}
		}
		e, belongs := selected.apply(hook, newEntry(hook, rules, r.tokens.of(hook.Name), r.opts), live)
		if belongs && len(e.Rules) > 0 {
			entries = append(entries, e)
		}
	}
	return entries
}

// withRegistered adds to rules those that an existing entry has for an API group.
func withRegistered(rules []Rule, live []entry, name, group string) []Rule {
	i := slices.IndexFunc(live, func(e entry) bool { return e.Name == name })
	if i < 0 {
		return rules
	}
	for _, rule := range live[i].Rules {
		known := slices.ContainsFunc(rules, func(other Rule) bool { return equality.Semantic.DeepEqual(rule, other) })
		if !known && slices.Contains(rule.APIGroups, group) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// yieldUntil is zero unless live is a newer replica's work, and its time is not up.
func (r *registrar) yieldUntil(live configuration, liveDigest string, now time.Time) time.Time {
	writer := live.meta.Annotations[startedAnnotation]
	started, err := time.Parse(time.RFC3339Nano, writer)
	if err != nil || !started.After(r.started) || live.meta.Annotations[digestAnnotation] != liveDigest {
		return time.Time{}
	}
	if r.yields[live.id()].to != writer {
		r.yields[live.id()] = yield{to: writer, until: now.Add(yieldFor)}
		r.opts.Logger.Info("A newer replica registered other webhooks, or another address", zap.String("kind", live.kind), zap.String("name", live.meta.Name))
	}
	if until := r.yields[live.id()].until; now.Before(until) {
		return until
	}
	return time.Time{}
}

// withdraw removes the entries that point at this process's URL, and no others. A CRD keeps the dead URL, since without
// a conversion its objects would lose fields. It loses the annotations, so that an older replica takes over at once.
func (r *registrar) withdraw(ctx context.Context, live configuration) error {
	others := slices.DeleteFunc(slices.Clone(live.entries), func(e entry) bool {
		return e.ClientConfig.URL != nil && strings.HasPrefix(*e.ClientConfig.URL, r.opts.URL+"/")
	})
	if len(others) == len(live.entries) {
		return nil
	}
	delete(live.meta.Annotations, startedAnnotation)
	delete(live.meta.Annotations, digestAnnotation)
	if live.kind == crdKind {
		others = live.entries
	}
	return live.put(ctx, others)
}
