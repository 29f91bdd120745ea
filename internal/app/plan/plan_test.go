package plan

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/health"
)

type option func(*Object)

// object is KIND/NAME. Without options it is up to date and healthy.
func object(key string, options ...option) *Object {
	kind, name, _ := strings.Cut(key, "/")
	u := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"name": name, "namespace": "shop"}}}
	o := &Object{Live: u, UpToDate: true, Health: health.Result{Status: health.Ready}}
	o.Manifest, o.Ref = u, membership.Ref{GroupKind: u.GroupVersionKind().GroupKind(), Namespace: "shop", Name: name}
	for _, option := range options {
		option(o)
	}
	return o
}

func unhealthy(o *Object) { o.Health = health.Result{Status: health.InProgress, Message: "0/1"} }
func failed(o *Object)    { o.Health = health.Result{Status: health.Failed, Message: "failed"} }
func changed(o *Object)   { unhealthy(o); o.UpToDate = false }
func absent(o *Object)    { changed(o); o.Live = nil }
func done(o *Object)      { o.Done, o.UpToDate, o.Live = true, false, nil }
func retained(o *Object)  { o.Retained = true }

func hanging(o *Object) {
	o.Live.SetDeletionTimestamp(new(metav1.Now()))
	o.Live.SetFinalizers([]string{"example.com/backup"})
}

func blocked(o *Object) { o.Blocked = &Wait{Reason: "HookFailed"} }

func spec(text string) option {
	return func(o *Object) {
		var spec map[string]any
		if err := yaml.Unmarshal([]byte("{"+text+"}"), &spec); err != nil {
			panic(err)
		}
		o.Manifest.Object["spec"] = spec
	}
}

// component is NAME or NAME>DEPENDENCY,DEPENDENCY, and is as healthy as its objects.
func component(key string, objects ...*Object) *Component {
	c := &Component{Objects: objects, Health: health.Result{Status: health.Ready}}
	name, dependencies, _ := strings.Cut(key, ">")
	c.Request.Name, c.DependsOn = name, strings.FieldsFunc(dependencies, func(r rune) bool { return r == ',' })
	for _, o := range objects {
		o.Manifest.SetLabels(map[string]string{render.LabelComponent: name})
		c.Component.Objects = append(c.Component.Objects, o.Object)
		if !o.Health.Ready() {
			c.Health = o.Health
		}
	}
	return c
}

func rendered(components ...*Component) (all []render.Component) {
	for _, c := range components {
		all = append(all, c.Component)
	}
	return all
}

// removed returns the objects of components that have been applied, and have left the spec.
func removed(components ...*Component) (leftovers []*Object) {
	LabelDependencies(rendered(components...))
	for _, c := range components {
		leftovers = append(leftovers, c.Objects...)
	}
	return leftovers
}

func list(components ...*Component) []*Component { return components }

func TestMake(t *testing.T) {
	const nodePort = "ports: [{port: 80, nodePort: 30080}]"
	const mounts = "template: {spec: {volumes: [{persistentVolumeClaim: {claimName: data}}]}}"
	old := func() []*Object { return removed(component("old", object("Pod/old"))) }
	retiring := component("old", object("Pod/old", changed))
	retiring.Retiring = true
	canary := component("web>db", object("Pod/web-canary", absent))
	canary.Canary = true
	hooked := component("web", object("Pod/web", changed))
	hooked.Blocked = &Wait{Reason: "HookFailed"}
	for name, tc := range map[string]struct {
		state State
		// steps is ACTION NAME for each, and wait the start of REASON: MESSAGE.
		steps, wait string
	}{
		"a dependent waits, and nothing is pruned meanwhile": {
			State{Components: list(component("db", object("Pod/db", unhealthy)), component("web>db", object("Pod/web", absent), object("Secret/key"))), Leftovers: old()},
			"Apply db, Hold web, Hold key, Hold old", `WaitingForDependencies: component "web" waits for db: 0/1`,
		},
		"a healthy dependency releases it": {
			State{Components: list(component("db", object("Job/db", done)), component("web>db", object("Pod/web", absent)))}, "Hold db, Apply web", "",
		},
		"an empty component passes its dependencies on": {
			State{Components: list(component("db", object("Pod/db", unhealthy)), component("none>db"), component("web>none", object("Pod/web", absent)))},
			"Apply db, Hold web", `WaitingForDependencies: component "web" waits for db`,
		},
		"drift is repaired without the dependency": {
			State{Applied: true, Components: list(component("db", object("Pod/db", failed)), component("web>db", object("Pod/web", changed)))}, "Apply db, Apply web", "",
		},
		"but nothing is created": {
			State{Applied: true, Components: list(component("db", object("Pod/db", failed)), component("web>db", object("Pod/web", absent)))},
			"Apply db, Hold web", "WaitingForDependencies",
		},
		"a canary waits only for canaries, and what retires is held": {
			State{Components: list(component("db", object("Pod/db", failed)), retiring, canary)}, "Apply db, Hold old, Apply web-canary", "",
		},

		"a hook holds its component's change, and the pruning": {
			State{Components: list(hooked), Leftovers: old()}, "Hold web, Hold old", "HookFailed",
		},
		"a hook holds a removal, and that of its dependencies": {
			State{Leftovers: removed(component("db", object("Pod/db")), component("web>db", object("Pod/web", blocked)))}, "Hold db, Hold web", "HookFailed",
		},

		"a renamed component serves until its successor is healthy": {
			State{Components: list(component("new", object("Pod/new", unhealthy))), Leftovers: old(), Previous: rendered(component("old", object("Pod/old")))},
			"Apply new, Hold old", `Moving: Pod shop/old is kept until component "new" is healthy: 0/1`,
		},
		"and is then pruned": {State{Components: list(component("new", object("Pod/new"))), Leftovers: old()}, "Apply new, Prune old", ""},
		"an unhealthy component that was there before keeps nothing": {
			State{Components: list(component("db", object("Pod/db", failed))), Leftovers: old(), Previous: rendered(component("db", object("Pod/db")))},
			"Apply db, Prune old", "",
		},
		"a node port is kept while the new pods start": {
			State{
				Components: list(component("new", object("Pod/new", unhealthy), object("Service/b", spec(nodePort), absent))),
				Leftovers:  removed(component("old", object("Pod/old"), object("Service/a", spec(nodePort)))),
			},
			"Apply new, Hold b, Hold old, Hold a", "Moving: Service shop/b takes node port 30080 from Service shop/a",
		},
		"and handed over once they have, even if others wait for that": {
			State{
				Components: list(component("new", object("Pod/new"), object("Service/b", spec(nodePort), absent)), component("next>new", object("Pod/next", absent))),
				Leftovers:  removed(component("old", object("Pod/old"), object("Service/a", spec(nodePort)))),
			},
			"Apply new, Hold b, Hold next, Hold old, Prune a", "Moving",
		},
		"headless Services share nothing": {
			State{Components: list(component("new", object("Service/b", spec("clusterIP: None"), absent))), Leftovers: removed(component("old", object("Service/a", spec("clusterIP: None"))))},
			"Apply b, Hold a", "Moving: Service shop/a is kept",
		},
		"a shared claim is named": {
			State{
				Components: list(component("new", object("Deployment/new", spec(mounts), unhealthy))),
				Leftovers:  removed(component("old", object("Secret/key"), object("Deployment/old", spec(mounts)))),
			},
			"Apply new, Hold key, Hold old", `Moving: Deployment shop/old is kept until component "new" is healthy: 0/1; Deployment shop/old uses the claim shop/data; ` +
				"if Deployment shop/new cannot share that: kubectl delete deployment old -n shop",
		},
		"so is a name that a binding needs": {
			State{Leftovers: old(), Successor: &Successor{Until: "its bindings are ready", Failed: []membership.Ref{object("Pod/old").Ref}}},
			"Hold old", "Moving: Pod shop/old is kept until its bindings are ready; Pod shop/old has the name that its successor needs",
		},

		"dependents go first": {
			State{Leftovers: removed(component("operator", object("Pod/operator")), component("none>operator"), component("db>none", object("Database/db")), component("x", object("Pod/x")))},
			"Hold operator, Prune db, Prune x", "Deleting: waiting for Database shop/db to be deleted",
		},
		"one that hangs is named": {
			State{Leftovers: removed(component("operator", object("Pod/operator")), component("db>operator", object("Database/db", hanging)))},
			"Hold operator, Prune db", "Deleting: waiting for Database shop/db to be deleted: it has the finalizers [example.com/backup]",
		},
		"also when nothing waits for it": {State{Leftovers: removed(component("db", object("Database/db", hanging)))}, "Prune db", "Deleting"},
		"what is retained keeps nothing": {
			State{Leftovers: removed(component("driver", object("Pod/driver")), component("db>driver", object("PersistentVolumeClaim/data", retained)))},
			"Prune driver, Retain data", "",
		},
		"a cycle over two revisions is removed at once": {
			State{Leftovers: append(removed(component("a", object("Pod/x")), component("b>a", object("Pod/b")))[1:], removed(component("b", object("Pod/y")), component("a>b", object("Pod/a")))[1])},
			"Prune b, Prune a", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := Make(tc.state)
			var steps []string
			for _, s := range p {
				steps = append(steps, string(s.Action)+" "+s.Ref.Name)
			}
			if diff := cmp.Diff(tc.steps, strings.Join(steps, ", ")); diff != "" {
				t.Errorf("steps (-want +got):\n%s", diff)
			}
			wait := ""
			if w := p.Wait(); w != nil {
				wait = w.Reason + ": " + w.String()
			}
			if !strings.HasPrefix(wait, tc.wait) || tc.wait == "" && wait != "" {
				t.Errorf("it waits for %q, want %q", wait, tc.wait)
			}
		})
	}
}

func TestReleases(t *testing.T) {
	with := func(options ...option) Plan {
		return Make(State{Components: list(component("db", object("Pod/db", options...)), component("web>db", object("Pod/web", absent)))})
	}
	if with(unhealthy).Releases(with(absent)) {
		t.Error("an unhealthy dependency releases its dependent")
	}
	if !with().Releases(with(absent)) {
		t.Error("a healthy dependency does not release its dependent")
	}
}
