package convert

import (
	"cmp"
	"slices"
)

// policy is one of an Application's, or one that its workflow refers to.
type policy struct {
	name, typ string
	at        node
	used      bool

	destinations []destination
	override     override
	envs         []env
}

// env is an entry of an env-binding policy.
type env struct {
	name         string
	at           node
	used         bool
	destinations []destination
	override     override
}

// reportUnused names what does nothing because no step refers to it.
func (p *policy) reportUnused() {
	if !p.used && (p.typ == "topology" || p.typ == "override") {
		p.at.report(Note, "no step that converts uses %s policy %q, so it is not carried over", p.typ, p.name)
	}
	for _, e := range p.envs {
		if !e.used {
			e.at.report(Note, "no step that converts deploys environment %q, so it is not carried over", e.name)
		}
	}
}

func (v *velaApp) policyNamed(name string) *policy {
	if i := slices.IndexFunc(v.policies, func(p *policy) bool { return p.name == name }); i >= 0 {
		return v.policies[i]
	}
	return nil
}

// referredPolicy returns nil if neither the Application nor the input has it.
func (v *velaApp) referredPolicy(reference node) *policy {
	name := reference.text()
	p := v.policyNamed(name)
	if p == nil {
		root, found := v.in.include(v.source, "Policy", name)
		if !found {
			reference.report(Safeguard, "policy %q may say where to deploy, and is not in the input: add its file with -f", name)
			return nil
		}
		p = v.readPolicy(root, name)
		root.sweep(Lost)
		v.policies = append(v.policies, p)
	}
	p.used = true
	return p
}

func (v *velaApp) readPolicy(n node, name string) *policy {
	p := &policy{name: name, typ: n.get("type").required(), at: n}
	drop := func(severity Severity, why string) { n.drop(severity, "%s policy %q: %s", p.typ, name, why) }
	switch properties := n.get("properties"); p.typ {
	case "topology":
		p.destinations = topology(properties, cmp.Or(name, p.typ))
		properties.sweep(Safeguard)
	case "override":
		p.override = v.readOverride(properties.get("components"), properties.get("selector"))
		properties.sweep(Safeguard)
	case "env-binding":
		for _, item := range properties.get("envs").items() {
			p.envs = append(p.envs, v.readEnv(item))
		}
		properties.sweep(Safeguard)
	case "garbage-collect":
		v.garbageCollect(properties, name)
		properties.sweep(Safeguard)
	case "apply-once":
		v.readApplyOnce(n, name)
	case "read-only":
		drop(Safeguard, "Trimtab would write and delete the objects that it protects")
	case "shared-resource":
		drop(Safeguard, "an object has one owner, and would be deleted with it while others still use it")
	case "take-over":
		drop(Lost, "Trimtab takes over only an object that is annotated with trimtab.dev/adopt")
	case "resource-update":
		drop(Lost, "Trimtab always updates by server-side apply")
	case "replication":
		drop(Lost, "each component is made once: write a binding for each key")
	case "health":
		drop(Note, "is not needed: every Application reports the health of its components")
	default:
		drop(Safeguard, "the type is unknown, so it may be a safeguard")
	}
	return p
}

func topology(n node, hint string) []destination {
	at := destination{hint: hint, namespace: n.get("namespace").namespace()}
	if allow := n.get("allowEmpty"); allow.flag() {
		allow.report(Note, "the binding is not Ready while no Target matches")
	}
	clusters, labels := n.get("clusters"), n.get("clusterLabelSelector").or(n.get("clusterSelector"))
	switch {
	case clusters.present():
		labels.drop(Note, "has no effect beside clusters")
		return at.inClusters(clusters.texts()...)
	case labels.present():
		return at.inSelected(labels)
	}
	return at.inClusters(localCluster)
}

func (v *velaApp) readEnv(n node) env {
	e := env{name: n.get("name").required(), at: n}
	e.override = v.readOverride(n.get("patch", "components"), n.get("selector", "components"))
	at := destination{hint: e.name, namespace: n.get("placement", "namespaceSelector", "name").namespace()}
	clusters := n.get("placement", "clusterSelector")
	if labels := clusters.get("labels"); !clusters.get("name").present() && !labels.empty() {
		e.destinations = at.inSelected(labels)
	} else {
		e.destinations = at.inClusters(cmp.Or(clusters.get("name").text(), localCluster))
	}
	return e
}

func (v *velaApp) garbageCollect(n node, name string) {
	if keep := n.get("keepLegacyResource"); keep.flag() {
		keep.report(Safeguard, "garbage-collect policy %q keeps objects that are no longer rendered, and Trimtab would delete them", name)
	}
	if limit := n.get("applicationRevisionLimit"); limit.present() {
		kept := min(max(limit.number(), 1), 100)
		if kept != limit.number() {
			limit.report(Lost, "%d revisions are kept: the limit can be from 1 to 100", kept)
		}
		v.app.Spec.RevisionHistoryLimit = int32(kept)
	}
	n.get("order").drop(Lost, "garbage-collect policy %q: objects are not deleted in the order of their dependencies", name)
	n.get("continueOnFailure").drop(Note, "a failed render deletes nothing")
	for _, rule := range n.get("rules").items() {
		strategy, propagation := rule.get("strategy").text(), rule.get("propagation").text()
		switch {
		case strategy != "" && strategy != "onAppUpdate":
			rule.drop(Safeguard, "garbage-collect policy %q has strategy %q, and Trimtab deletes an object as soon as it is no longer rendered", name, strategy)
		case propagation != "" && propagation != "cascading":
			rule.drop(Safeguard, "garbage-collect policy %q has propagation %q, and Trimtab deletes an object's dependents with it", name, propagation)
		default:
			rule.drop(Note, "is what Trimtab does anyway")
		}
	}
}
