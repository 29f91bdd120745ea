package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/sizedcache"
	"github.com/trimtab-dev/trimtab/pkg/metrics"
)

// Limits bound a pool.
type Limits = settings.RenderLimits

// DefaultLimits are those of an operator who sets none.
func DefaultLimits() Limits { return settings.DefaultRenderLimits() }

// verdictLife is how long a render that ran out of time or memory is not tried again. One near the limit may pass then.
const verdictLife = 10 * time.Minute

// Pool is a [render.Renderer].
type Pool struct {
	*state
	limits func(context.Context) Limits
}

// state is what the pools of one process share.
type state struct {
	lifetime context.Context
	workers  *workers
	turns    turns
	results  sizedcache.Cache[digest, result]
	charts   chartDigests
	renders  metric.Int64Counter
	hits     metric.Int64Counter
}

// result is a compressed reply, or the limit that was exceeded before there was one.
type result struct {
	packed   []byte
	exceeded string
	expires  time.Time
}

// New returns a pool whose workers start when they are needed, and end with ctx. A limit of zero has its default.
func New(ctx context.Context, limits Limits) *Pool {
	d := DefaultLimits()
	limits = Limits{
		CPU: cmp.Or(limits.CPU, d.CPU), Memory: cmp.Or(limits.Memory, d.Memory), Output: cmp.Or(limits.Output, d.Output),
		Objects: cmp.Or(limits.Objects, d.Objects), Workers: cmp.Or(limits.Workers, d.Workers), Cache: cmp.Or(limits.Cache, d.Cache),
	}
	return &Pool{newState(ctx), func(context.Context) Limits { return limits }}
}

func newState(ctx context.Context) *state {
	s := &state{lifetime: ctx, workers: &workers{lifetime: ctx, idleLife: time.Minute}}
	// Only an invalid name fails, and the instrument is usable even then.
	meter := metrics.Meter(ctx)
	s.renders, _ = meter.Int64Counter("trimtab.renders", metric.WithDescription("Requests that the render cache could not answer."))
	s.hits, _ = meter.Int64Counter("trimtab.render.cache.hits", metric.WithDescription("Requests that the render cache answered."))
	return s
}

// Compile implements [render.Renderer].
func (p *Pool) Compile(ctx context.Context, definition render.Definition, chart []byte) error {
	_, err := p.do(ctx, opCompile, render.Request{Component: render.Use{Definition: definition}, Chart: chart}, nil)
	return err
}

// Check implements [render.Renderer].
func (p *Pool) Check(ctx context.Context, request render.Request) error {
	_, err := p.do(ctx, opCheck, request, nil)
	return err
}

// Render implements [render.Renderer].
func (p *Pool) Render(ctx context.Context, request render.Request) ([]render.Object, error) {
	r, err := p.do(ctx, opRender, request, nil)
	return fromWire(r.Objects), err
}

// RenderChart implements [render.Renderer].
func (p *Pool) RenderChart(ctx context.Context, request render.Request) (render.Chart, error) {
	r, err := p.do(ctx, opChart, request, nil)
	r.Chart.Objects = fromWire(r.Objects)
	return r.Chart, err
}

// Judge implements [render.Renderer].
func (p *Pool) Judge(ctx context.Context, request render.Request, live []render.Object) ([]render.Verdict, error) {
	if !slices.ContainsFunc(uses(request), func(u render.Use) bool { return u.Definition.HealthPolicy+u.Definition.CustomStatus != "" }) {
		return make([]render.Verdict, 1+len(request.Traits)), nil
	}
	r, err := p.do(ctx, opJudge, request, live)
	return r.Verdicts, err
}

func (p *Pool) do(ctx context.Context, op operation, request render.Request, live []render.Object) (reply, error) {
	if err := cmp.Or(ctx.Err(), p.lifetime.Err()); err != nil {
		return reply{}, err
	}
	j, err := p.newJob(op, request, live, p.limits(ctx))
	if err != nil {
		return reply{}, err
	}
	res, hit := p.cached(j)
	if !hit {
		var t *turn
		if t, err = p.turns.take(ctx, j); err == nil {
			// An equal job that waits finds the result.
			defer p.turns.release(t)
			res, hit, err = p.run(ctx, t)
		}
	}
	var r reply
	switch {
	case err != nil:
		err = fmt.Errorf("%s: %w", j.subject(), err)
	case res.exceeded != "":
		err = exceeded(j.subject(), res.exceeded)
	default:
		r, err = unpack(res.packed)
	}
	// Two instances, or two lives of one, must not be given the same new values.
	if !hit && (res.exceeded != "" || res.packed != nil) && len(r.Chart.Generated) == 0 {
		res.expires = time.Now().Add(verdictLife)
		p.results.Put(j.key, res, cap(res.packed)+len(res.exceeded), j.limits.Cache)
	}
	operation := attribute.String("operation", string(op))
	if hit {
		p.hits.Add(ctx, 1, metric.WithAttributes(operation))
	} else {
		p.renders.Add(ctx, 1, metric.WithAttributes(operation, attribute.String("result", outcome(err))))
	}
	return r, err
}

func (s *state) cached(j *job) (result, bool) {
	res, ok := s.results.Get(j.key)
	return res, ok && (res.exceeded == "" || time.Now().Before(res.expires))
}

// run gives a job to a worker, unless an equal job was answered while it waited for its turn.
func (s *state) run(ctx context.Context, t *turn) (res result, hit bool, err error) {
	j := t.job
	if res, ok := s.cached(j); ok {
		return res, true, nil
	}
	if res, err = s.workers.run(ctx, j); err != nil {
		if errors.Is(err, errStalled) {
			s.turns.record(j, time.Since(t.began), true)
		}
		return result{}, false, err
	}
	s.turns.record(j, time.Since(t.began), res.exceeded != "")
	return res, false, nil
}

func exceeded(subject, what string) error {
	return render.Errorf(render.LimitExceeded, "%s: %s in the ConfigMap %s", subject, what, settings.Name)
}

func outcome(err error) string {
	fault, isFault := errors.AsType[*render.Error](err)
	switch {
	case err == nil:
		return "success"
	case errors.Is(err, ErrDeferred):
		return "deferred"
	case !isFault:
		return "error"
	case fault.Reason == render.LimitExceeded:
		return "limit"
	}
	return "invalid"
}
