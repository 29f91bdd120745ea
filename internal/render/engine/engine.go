package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	cuelang "cuelang.org/go/cue"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/cue"
	"github.com/trimtab-dev/trimtab/internal/render/helm"
)

// New returns a renderer with a bounded cache of compiled templates.
func New() render.Renderer { return &engine{} }

type engine struct {
	mu sync.Mutex
	// idle has the caches that no call is using.
	idle []*cue.Cache
}

// with lends do a cache of its own, and puts subject before its error.
func (e *engine) with(ctx context.Context, subject string, do func(*cue.Cache) error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	cache := &cue.Cache{}
	e.mu.Lock()
	if n := len(e.idle); n > 0 {
		cache, e.idle = e.idle[n-1], e.idle[:n-1]
	}
	e.mu.Unlock()
	defer func() {
		// What CUE panics with may quote a property, and its cache is not to be trusted again.
		if recover() != nil {
			err = render.Errorf(render.InvalidTemplate, "%s: the template crashed the evaluator", subject)
			return
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		if len(e.idle) < runtime.GOMAXPROCS(0) {
			e.idle = append(e.idle, cache)
		}
	}()
	if err = do(cache); err != nil {
		if chart := (chartError{}); errors.As(err, &chart) {
			return chart.error
		}
		return within(subject, err)
	}
	return nil
}

// chartError is an error of the helm package, which names its own subject.
type chartError struct{ error }

// within says where err arose. It is the template's fault unless it has another reason.
func within(subject string, err error) error {
	fault := render.Error{Reason: render.InvalidTemplate}
	if known, ok := errors.AsType[*render.Error](err); ok {
		fault = *known
	}
	fault.Message = subject + ": " + err.Error()
	return &fault
}

func componentName(request render.Request) string { return fmt.Sprintf("component %q", request.Name) }
func traitName(trait render.Use) string           { return fmt.Sprintf("trait %q", trait.Definition.Name) }

func (e *engine) Compile(ctx context.Context, definition render.Definition, chart []byte) error {
	return e.with(ctx, fmt.Sprintf("%s %q", definition.Kind, definition.Name), func(cache *cue.Cache) error {
		if err := vetStatus(cache, definition.HealthPolicy, "isHealth", cuelang.BoolKind); err != nil {
			return within("healthPolicy", err)
		}
		if err := vetStatus(cache, definition.CustomStatus, "message", cuelang.StringKind); err != nil {
			return within("customStatus", err)
		}
		if definition.Helm != nil {
			if err := helm.Compile(definition, chart); err != nil {
				return chartError{err}
			}
			return nil
		}
		template, err := cache.Compile(definition.Template)
		if err != nil {
			return err
		}
		if definition.Kind == render.ComponentKind && !template.Declares("output") && !template.Declares("outputs") {
			return errors.New("the template has no output")
		}
		return template.Vet()
	})
}

func vetStatus(cache *cue.Cache, source, field string, kind cuelang.Kind) error {
	if blank(source) {
		return nil
	}
	template, err := cache.Compile(source)
	if err != nil {
		return err
	}
	return template.VetStatus(field, kind)
}

func (e *engine) Check(ctx context.Context, request render.Request) error {
	return e.with(ctx, componentName(request), func(cache *cue.Cache) error {
		r := &rendering{cache: cache, request: request}
		if request.Component.Definition.Helm != nil {
			if err := helm.Check(request); err != nil {
				return chartError{err}
			}
		} else {
			instance, err := r.bind(request.Component)
			if err != nil {
				return err
			}
			// A trait's schema may read the outputs. What is wrong with them is for Render to say.
			_ = r.collect(0, instance)
		}
		for _, trait := range request.Traits {
			if _, err := r.bind(trait); err != nil {
				return within(traitName(trait), err)
			}
		}
		return nil
	})
}

func (e *engine) Render(ctx context.Context, request render.Request) ([]render.Object, error) {
	request.Release = nil
	chart, err := e.RenderChart(ctx, request)
	return chart.Objects, err
}

func (e *engine) RenderChart(ctx context.Context, request render.Request) (chart render.Chart, err error) {
	err = e.with(ctx, componentName(request), func(cache *cue.Cache) error {
		r := &rendering{cache: cache, request: request}
		objects, err := r.run()
		chart = r.chart
		chart.Objects = objects
		return err
	})
	return chart, err
}
