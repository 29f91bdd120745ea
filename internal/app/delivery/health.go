package delivery

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/health"
)

// judge sets a component's health from that of its objects, on which its status templates have the last word. Its error
// is one that a retry may fix.
func (o *Observer) judge(ctx context.Context, c *plan.Component) error {
	verdicts, err := o.evaluate(ctx, c)
	if err != nil {
		c.Objects[0].Health = health.Result{Status: health.Unknown, Message: o.redact(err.Error())}
	}
	var said []string
	for source, verdict := range verdicts {
		if verdict.Message = o.redact(verdict.Message); verdict.Message != "" {
			said = append(said, verdict.Message)
		}
		obey(c.Objects, source, verdict)
	}
	c.Health = health.Result{Status: health.Ready, Message: strings.Join(said, "; ")}
	for _, obj := range c.Objects {
		if membership.Worse(obj.Health, c.Health) {
			if c.Health = obj.Health; !slices.Contains(said, obj.Health.Message) {
				c.Health.Message = obj.Ref.Kind + " " + obj.Ref.Name + ": " + obj.Health.Message
			}
		}
	}
	c.Health.Message = membership.Clip(c.Health.Message)
	if problemOf(err) == nil {
		return err
	}
	return nil
}

type verdictKey struct {
	component, versions string
	canary              bool
}

// evaluate runs a component's status templates, provided that all its objects are there to be read.
func (o *Observer) evaluate(ctx context.Context, c *plan.Component) ([]render.Verdict, error) {
	templated := func(use render.Use) bool {
		return use.Definition.HealthPolicy != "" || use.Definition.CustomStatus != ""
	}
	if c.Retiring || len(c.Objects) == 0 || !templated(c.Request.Component) && !slices.ContainsFunc(c.Request.Traits, templated) {
		return nil, nil
	}
	key := verdictKey{component: c.Request.Name, canary: c.Canary}
	for _, obj := range c.Objects {
		if obj.Live == nil || obj.Health.Status == health.Terminating || !o.asItIs && !obj.UpToDate && !obj.Done {
			return nil, nil
		}
		key.versions += obj.Live.GetResourceVersion() + " "
	}
	if known, ok := o.verdicts[key]; ok {
		return known, nil
	}
	live := make([]render.Object, len(c.Objects))
	for i, obj := range c.Objects {
		live[i] = render.Object{Source: obj.Source, Key: obj.Key, Manifest: visible(obj.Content())}
	}
	verdicts, err := o.Renderer.Judge(ctx, c.Request, live)
	if err != nil {
		return nil, err
	}
	if o.verdicts == nil {
		o.verdicts = map[verdictKey][]render.Verdict{}
	}
	o.verdicts[key] = verdicts
	return verdicts, nil
}

// obey lets a health policy decide on its own objects, or for a trait that has none on the workload.
func obey(objects []*plan.Object, source int, verdict render.Verdict) {
	if verdict.Healthy == nil {
		return
	}
	own := slices.DeleteFunc(slices.Clone(objects), func(obj *plan.Object) bool { return obj.Source != source })
	if *verdict.Healthy {
		for _, obj := range own {
			// A policy reads a status that may be about the previous spec.
			if !outdated(obj.Content()) {
				obj.Health = health.Result{Status: health.Ready}
			}
		}
		return
	}
	if len(own) == 0 {
		own = objects
	}
	// The verdict is about all of them, and is shown on the first unless another is known to be unhealthy.
	blamed := own[max(0, slices.IndexFunc(own, func(obj *plan.Object) bool { return !obj.Health.Ready() }))]
	if blamed.Health.Status != health.Failed {
		blamed.Health = health.Result{Status: health.InProgress, Message: cmp.Or(verdict.Message, blamed.Health.Message, "its health policy is not met")}
	}
}

func outdated(live *unstructured.Unstructured) bool {
	observed, found, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
	if !found {
		// These always report one, so their controller has yet to see them.
		return live.GroupVersionKind().Group == "apps" && live.GetKind() != "ControllerRevision"
	}
	return observed < live.GetGeneration()
}
