// Package builtin holds the definitions that every namespace has.
//
//   - Parameters, object names and selectors are KubeVela's, so a converted Application can adopt its objects.
//   - Each template is whole: its own file in definitions/, followed by the parts of definitions/shared/ that it uses.
//   - Every name derives from the instance name, except those that the properties give.
package builtin

import (
	"embed"
	"slices"
	"sync"

	"github.com/trimtab-dev/trimtab/internal/render"
)

//go:embed definitions
var files embed.FS

var (
	scalable = []string{"deployments.apps", "statefulsets.apps", "replicasets.apps"}
	withPods = slices.Concat(scalable, []string{"daemonsets.apps", "pods", "jobs.batch", "cronjobs.batch"})
)

var definitions = sync.OnceValue(func() []render.Definition {
	return []render.Definition{
		component("webservice", "ports", "workload", "pod", "container", "volumes"),
		component("worker", "workload", "pod", "container", "volumes"),
		component("statefulset", "ports", "workload", "pod", "container", "volumes"),
		component("daemon", "ports", "workload", "pod", "container", "volumes"),
		component("task", "job", "pod", "container", "volumes"),
		component("cron-task", "job", "pod", "container", "volumes"),
		component("k8s-objects"),
		trait("scaler", scalable),
		trait("hpa", scalable),
		trait("storage", withPods, "target"),
		trait("service-account", withPods, "target"),
		trait("ignore-fields", nil),
		trait("env", withPods, "target"),
		trait("resource", withPods, "target"),
		trait("labels", nil, "metadata"),
		trait("annotations", nil, "metadata"),
		trait("sidecar", withPods, "container", "target"),
		trait("expose", nil, "service"),
		trait("gateway", nil, "service"),
	}
})

// Lookup returns the built-in definition of that kind and name.
func Lookup(kind render.Kind, name string) (render.Definition, bool) {
	for _, d := range definitions() {
		if d.Kind == kind && d.Name == name {
			return clone(d), true
		}
	}
	return render.Definition{}, false
}

// All returns every built-in definition, components first.
func All() []render.Definition {
	all := slices.Clone(definitions())
	for i, d := range all {
		all[i] = clone(d)
	}
	return all
}

func clone(d render.Definition) render.Definition {
	d.AppliesToWorkloads = slices.Clone(d.AppliesToWorkloads)
	return d
}

func component(name string, parts ...string) render.Definition {
	d := render.Definition{
		Kind: render.ComponentKind, Name: name, Template: read(name),
		HealthPolicy: read(name + ".health"), CustomStatus: read(name + ".status"),
	}
	for _, part := range parts {
		d.Template += "\n" + read("shared/"+part)
	}
	return d
}

func trait(name string, appliesTo []string, parts ...string) render.Definition {
	d := component(name, parts...)
	d.Kind, d.AppliesToWorkloads = render.TraitKind, appliesTo
	return d
}

// read returns "" for a file that is not there, as most definitions have no status templates.
func read(name string) string {
	data, _ := files.ReadFile("definitions/" + name + ".cue")
	return string(data)
}
