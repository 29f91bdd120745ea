package convert

import "slices"

func (v *velaApp) runWorkflow(workflow node) {
	mode := workflow.get("mode")
	if ref := workflow.get("ref"); ref.text() != "" {
		root, found := v.in.include(v.source, "Workflow", ref.text())
		if found {
			defer root.sweep(Safeguard)
			workflow.get("steps").drop(Safeguard, "cannot be given together with ref")
			workflow = root
			root.get("mode").take()
			mode = mode.or(root.get("mode"))
		} else {
			v.unknownSteps = true
			ref.report(Safeguard, "workflow %q may hold approvals and say where to deploy, and is not in the input: add its file with -f", ref.text())
		}
	}
	steps := workflow.get("steps").items()
	v.runSteps(steps, mode.get("steps").text() != "DAG", mode.get("subSteps").text() == "StepByStep")
	workflow.sweep(Safeguard)
	if len(steps) == 0 || v.unknownSteps && len(v.deliveries) == 0 {
		v.runImpliedSteps()
	}
	for _, w := range v.waits {
		v.keepOrder(w)
	}
}

// runImpliedSteps does what KubeVela does for an Application with no workflow, whose steps all start at once.
func (v *velaApp) runImpliedSteps() {
	var topologies, overrides []*policy
	for _, p := range v.policies {
		switch p.typ {
		case "topology":
			topologies = append(topologies, p)
		case "override":
			overrides = append(overrides, p)
		}
	}
	for _, p := range topologies {
		v.deploy(p.at, append(slices.Clip(overrides), p), v.base)
	}
	if len(topologies) == 0 && len(overrides) > 0 {
		v.deploy(overrides[0].at, overrides, v.base)
	}
	implied := len(topologies)+len(overrides) > 0
	if !implied {
		for _, p := range v.policies {
			for i, e := range p.envs {
				p.used, p.envs[i].used, implied = true, true, true
				v.deliver(p.at, e.destinations, e.override.apply(v.base))
			}
		}
	}
	if !implied {
		v.deliver(v.root, here(), v.base)
	}
}

// runSteps returns all that the steps deliver.
func (v *velaApp) runSteps(steps []node, inTurn, subStepsInTurn bool) []delivery {
	var all, previous []delivery
	results := make([][]delivery, len(steps))
	for i, step := range steps {
		results[i] = v.runStep(step, subStepsInTurn)
		v.stepResult[step.get("name").text()] = results[i]
		all = append(all, results[i]...)
	}
	for i, step := range steps {
		var first []delivery
		if inTurn {
			first = slices.Clone(previous)
		}
		for _, name := range step.get("dependsOn").texts() {
			first = append(first, v.stepResult[name]...)
		}
		if len(results[i]) > 0 {
			v.waits = append(v.waits, wait{step, slices.DeleteFunc(slices.Clone(first), delivery.unwatched), results[i]})
		}
		if slices.ContainsFunc(results[i], func(d delivery) bool { return !d.unwatched() }) {
			previous = results[i]
		} else {
			v.stepResult[step.get("name").text()] = first
		}
	}
	return all
}
