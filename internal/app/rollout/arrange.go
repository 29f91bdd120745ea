package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Why two revisions cannot run side by side.
const (
	reasonNoRoute     render.Reason = "RouteNotRendered"
	reasonCannotSplit render.Reason = "CannotSplitTraffic"
)

// Arrange returns what to apply in a cluster, given what [Plan.Snapshots] named, rendered, and the owner's live objects
// there. It changes no argument, but its result shares objects with them. Its errors are [*render.Error].
func (p Plan) Arrange(cluster string, primary, canary []render.Component, live []*unstructured.Unstructured) ([]render.Component, error) {
	c := p.cluster(cluster)
	if c.Stage == "" || c.Stage == v1alpha1.StageUpdated {
		return primary, nil
	}
	both := newPair(primary, canary, live)
	if err := p.check(both); err != nil {
		return nil, err
	}
	promoted := p.Promoted(cluster)
	out := slices.Clone(primary)
	if promoted {
		out = append(slices.Clone(canary), p.retiring(both, primary)...)
	}
	// Only a component that is being updated waits for others. Otherwise a sick dependency would freeze the weights.
	if c.Stage != v1alpha1.StagePromoting {
		for i := range out {
			out[i].DependsOn = nil
		}
	}
	out = append(out, both.canaries(canary, promoted, c.Stage == v1alpha1.StageCanary && c.Weight == 0)...)

	for i := range out {
		out[i].Objects = slices.Clone(out[i].Objects)
		for j := range out[i].Objects {
			o := &out[i].Objects[j]
			switch a := addressOf(&out[i], *o); {
			case a.kind == networkPolicyKind:
				o.Manifest = both.coverCanary(o.Manifest)
			case p.steers(a) && c.Weight > 0:
				// The candidate's own rules come into force once all that they lead to is healthy.
				if stable := both.stable[a]; stable != nil {
					o.Manifest = stable
				}
				var err error
				if o.Manifest, err = both.split(a, o.Manifest, int64(c.Weight)); err != nil {
					return nil, err
				}
			}
		}
	}
	return out, nil
}

// Promoted reports whether a cluster's primary is given the canary's snapshot.
func (p Plan) Promoted(cluster string) bool {
	stage := p.cluster(cluster).Stage
	return stage == v1alpha1.StagePromoting || stage == v1alpha1.StageReturning
}

func (p Plan) steers(a address) bool {
	return a.kind == routeKind && !p.borrows && (p.route == "" || p.route == a.name)
}

// check finds at the first stage whatever would stop a later one.
func (p Plan) check(both *pair) error {
	routed := p.borrows
	for _, revision := range []objects{both.stable, both.candidate} {
		for a, u := range revision {
			if p.steers(a) {
				routed = true
				if _, err := both.split(a, u, 100); err != nil {
					return err
				}
			}
		}
	}
	switch {
	case !routed && p.route != "":
		return render.Errorf(reasonNoRoute, "the components do not render an HTTPRoute named %s: if it is managed elsewhere, "+
			"name it in spec.traffic.existingRoute of ApplicationDeployment %s", p.route, p.governor)
	case !routed:
		return render.Errorf(reasonNoRoute, "the components render no HTTPRoute: add one, or name one in spec.traffic.existingRoute of ApplicationDeployment %s", p.governor)
	}
	var taken []string
	for a := range both.copied {
		if a.name = CanaryName(a.name); both.stable[a] != nil || both.candidate[a] != nil {
			taken = append(taken, a.kind.Kind+" "+a.name)
		}
	}
	if len(taken) > 0 {
		return render.Errorf(reasonCannotSplit, "the components render %s, whose name a canary needs: rename it", slices.Min(taken))
	}
	return nil
}

// retiring returns what only the stable revision has. A route among that is still steered, or it would lead to the
// canary until both are pruned.
func (p Plan) retiring(both *pair, stable []render.Component) []render.Component {
	var out []render.Component
	for _, c := range stable {
		held := render.Component{Request: c.Request, Retiring: true}
		routes := render.Component{Request: withoutPolicies(c.Request, map[int]bool{0: true})}
		for _, o := range c.Objects {
			switch a := addressOf(&c, o); {
			case both.candidate[a] != nil:
			case p.steers(a):
				routes.Objects = append(routes.Objects, o)
			default:
				held.Objects = append(held.Objects, o)
			}
		}
		out = append(out, held, routes)
	}
	return slices.DeleteFunc(out, func(c render.Component) bool { return len(c.Objects) == 0 })
}

// canaries returns the candidate's copies, and until it is promoted the objects that only it has.
func (p *pair) canaries(candidate []render.Component, promoted, ordered bool) []render.Component {
	var out []render.Component
	// waits maps a component to the canaries that stand for it: its own, or else those that it depends on.
	waits := map[string][]string{}
	for _, c := range candidate {
		canary := render.Component{Request: c.Request, Canary: true}
		for _, name := range c.DependsOn {
			if ordered {
				canary.DependsOn = append(canary.DependsOn, waits[name]...)
			}
		}
		slices.Sort(canary.DependsOn)
		canary.DependsOn = slices.Compact(canary.DependsOn)
		partial := map[int]bool{}
		for _, o := range c.Objects {
			a, before := addressOf(&c, o), len(canary.Objects)
			if p.copied[a] {
				canary.Objects = append(canary.Objects, render.Object{Source: o.Source, Key: o.Key, Manifest: p.canaryOf(a)})
			}
			if !promoted && p.early(a) {
				if p.copied[a] {
					o.Key += "-primary"
				}
				canary.Objects = append(canary.Objects, render.Object{Source: o.Source, Key: o.Key, Manifest: p.withCanaryConfig(a)})
			}
			partial[o.Source] = partial[o.Source] || len(canary.Objects) == before
		}
		if len(canary.Objects) == 0 {
			waits[c.Request.Name] = canary.DependsOn
			continue
		}
		waits[c.Request.Name] = []string{c.Request.Name}
		canary.Request = withoutPolicies(c.Request, partial)
		out = append(out, canary)
	}
	return out
}

// withoutPolicies leaves to kstatus each source whose status templates could look for an object that the canary lacks.
func withoutPolicies(request render.Request, partial map[int]bool) render.Request {
	drop := func(d *render.Definition) { d.HealthPolicy, d.CustomStatus = "", "" }
	if partial[0] {
		drop(&request.Component.Definition)
	}
	request.Traits = slices.Clone(request.Traits)
	for i := range request.Traits {
		if partial[0] || partial[i+1] {
			drop(&request.Traits[i].Definition)
		}
	}
	return request
}
