package convert

import (
	"cmp"
	"maps"
	"slices"
)

// sideSteps are the types of step that neither deploy a component nor hold the workflow back.
var sideSteps = []string{
	"notification", "webhook-notification", "print-message-in-status", "collect-service-endpoints", "read-object",
	"export2config", "export2secret", "export-data", "export-service", "create-config", "read-config", "list-config",
	"delete-config", "webhook", "generate-jdbc-connection", "clean-jobs",
}

func (v *velaApp) runStep(step node, subStepsInTurn bool) []delivery {
	name, typ, properties := step.get("name").text(), step.get("type").required(), step.get("properties")
	var delivered []delivery
	switch typ {
	case "deploy":
		delivered = v.deployStep(step, properties, v.base)
	case "deploy-components":
		for _, item := range properties.get("components").items() {
			delivered = append(delivered, v.deployStep(step, item, v.named(item.get("name")))...)
		}
	case "deploy2env", "multi-env":
		delivered = v.envStep(step)
	case "deploy2runtime":
		to := []destination{{hint: "clusters"}}
		if clusters := properties.get("clusters"); clusters.present() {
			to = to[0].inClusters(clusters.texts()...)
		}
		delivered = v.deliver(step, to, v.base)
	case "apply-component", "builtin-apply-component":
		delivered = v.deliver(step, stepDestination(properties), v.named(properties.get("component")))
	case "apply-application", "apply-application-in-parallel", "apply-remaining":
		delivered = v.deliver(step, here(), without(v.base, properties.get("exceptions")))
	case "apply-object":
		delivered = v.objectStep(step, name)
	case "step-group":
		mode := step.get("mode").text()
		delivered = v.runSteps(step.get("subSteps").items(), mode == "StepByStep" || mode == "" && subStepsInTurn, false)
	case "suspend":
		step.drop(Safeguard, "suspend step %q waits for an approval or a time, and Trimtab would go on at once: pin a binding and use `trimtab promote`", name)
		return nil
	default:
		if slices.Contains(sideSteps, typ) {
			step.drop(Lost, "%s step %q is not run: Trimtab has no workflows", typ, name)
		} else {
			v.unknownSteps = true
			step.drop(Safeguard, "step %q of type %q is not run, and it may hold back or direct what is deployed", name, typ)
		}
		return nil
	}
	if condition := step.get("if"); condition.text() != "always" {
		condition.drop(Safeguard, "step %q would take effect whatever its condition", name)
	}
	step.get("inputs").drop(Safeguard, "step %q waits for values that may direct it, and would go on without them", name)
	step.get("meta").drop(Note, "only describes the step")
	properties.sweep(Safeguard)
	step.get("dependsOn").take()
	step.sweep(Lost)
	return delivered
}

// named returns the component that a step refers to, or none.
func (v *velaApp) named(reference node) []component {
	i := indexOf(v.base, reference.required())
	if i < 0 {
		reference.report(Safeguard, "%q is not a component, so the workflow would have stopped here", reference.text())
		return nil
	}
	return v.base[i : i+1]
}

func (v *velaApp) deployStep(step, properties node, components []component) []delivery {
	name := step.get("name").text()
	if auto := properties.get("auto"); auto.present() && !auto.flag() {
		auto.report(Safeguard, "deploy step %q waits for an approval, and Trimtab would deploy at once: pin its binding and use `trimtab promote`", name)
	}
	properties.get("parallelism").drop(Note, "all clusters are deployed to at once; an ApplicationDeployment moves them in waves")
	// No Terraform component converts, so there is none to ignore.
	properties.get("ignoreTerraformComponent").take()
	var policies []*policy
	complete := true
	for _, reference := range properties.get("policies").items() {
		p := v.referredPolicy(reference)
		policies, complete = append(policies, p), complete && p != nil
	}
	for _, inline := range properties.get("inlinePolicies").items() {
		policies = append(policies, v.readPolicy(inline, cmp.Or(inline.get("name").text(), name)))
	}
	policies = slices.DeleteFunc(policies, func(p *policy) bool { return p == nil })
	if !complete && !slices.ContainsFunc(policies, func(p *policy) bool { return p.typ == "topology" }) {
		step.report(Safeguard, "step %q has no known destination, and is skipped", name)
		return nil
	}
	return v.deploy(step, policies, components)
}

// deploy applies the overrides in order, and delivers to every topology.
func (v *velaApp) deploy(at node, policies []*policy, components []component) []delivery {
	placed := false
	var to []destination
	for _, p := range policies {
		p.used = true
		components = p.override.apply(components)
		to, placed = append(to, p.destinations...), placed || p.typ == "topology"
	}
	if !placed {
		to = here()
	}
	return v.deliver(at, to, components)
}

func (v *velaApp) envStep(step node) []delivery {
	properties := step.get("properties")
	properties.get("parallel").take()
	policyName, name := properties.get("policy").text(), properties.get("env").required()
	for _, p := range v.policies {
		i := slices.IndexFunc(p.envs, func(e env) bool { return e.name == name })
		if i >= 0 && (policyName == "" || policyName == p.name) {
			p.used, p.envs[i].used = true, true
			return v.deliver(step, p.envs[i].destinations, p.envs[i].override.apply(v.base))
		}
	}
	properties.get("env").report(Safeguard, "no env-binding policy has environment %q", name)
	return nil
}

// objectStep makes a component of the step's object. It stays out of the base, which other steps deploy.
func (v *velaApp) objectStep(step node, name string) []delivery {
	taken := names{}
	for _, c := range slices.Concat(v.base, v.components) {
		taken[c.name] = true
	}
	c := objectComponent(taken.claim(cmp.Or(name, "object")), step.get("properties", "value").object(), step)
	c.instanceName = c.name
	v.components = append(v.components, c)
	return v.deliver(step, stepDestination(step.get("properties")), []component{c})
}

func stepDestination(properties node) []destination {
	cluster, namespace := cmp.Or(properties.get("cluster").text(), localCluster), properties.get("namespace").namespace()
	return destination{hint: cluster + "-" + namespace, namespace: namespace}.inClusters(cluster)
}

// without leaves out the exceptions, which are a list of names or a map by name.
func without(components []component, exceptions node) []component {
	var excepted []string
	if byName, ok := exceptions.value.(map[string]any); ok {
		excepted = slices.Collect(maps.Keys(byName))
	} else {
		excepted = exceptions.texts()
	}
	return slices.DeleteFunc(slices.Clone(components), func(c component) bool { return slices.Contains(excepted, c.name) })
}
