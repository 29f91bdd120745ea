//go:build linux

package soak

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// state says all that matters about each object in the tenants' namespaces. An object that it lacks does not exist.
type state map[ref]string

func saysOwner(ready bool, members []string) string {
	slices.Sort(members)
	return fmt.Sprintf("ready %t, members %v", ready, members)
}

func saysChild(owner ref, content any) string { return fmt.Sprintf("%v, made for %s", content, owner) }

// expected works out the state from what the test has asked for. It shares no code with the controllers.
func (w *world) expected() state {
	want := state{}
	for at, s := range w.specs {
		switch s := s.(type) {
		case app:
			members := want.run(at, at.namespace, s)
			if s.selects {
				members = append(members, w.selected(at.namespace, "red")...)
			}
			want[at] = saysOwner(true, members)
		case binding:
			a := w.specs[ref{applications, at.namespace, s.application}].(app)
			a.text, a.replicas = cmp.Or(s.text, a.text), s.replicas
			want[at] = saysOwner(true, want.run(at, s.namespace, a))
		case selector:
			members := w.selected(at.namespace, s.group)
			want[at] = saysOwner(len(members) > 0, members)
		case sigApp:
			members := w.selected(at.namespace, s.group)
			want[at] = saysOwner(len(members) > 0, members)
		case member:
			want[at] = s.text + w.treatment(at, s)
		case pod:
			want[at] = "queue " + s.queue
		}
	}
	return want
}

// run adds the children of one instance of an app, and returns them as members.
func (s state) run(owner ref, namespace string, a app) (members []string) {
	add := func(k kind, component string, content any) {
		name := owner.name + "-" + component
		s[ref{k, namespace, name}] = saysChild(owner, content)
		members = append(members, k.name+"/"+name)
	}
	add(configMaps, "base", a.text)
	if !a.small {
		add(deployments, "web", a.replicas)
	}
	if a.expose {
		add(services, "web", "ClusterIP")
	}
	if a.extra != "" {
		add(configMaps, "extra", a.extra)
	}
	return members
}

func (w *world) selected(namespace, group string) (members []string) {
	for at, s := range w.specs {
		if m, ok := s.(member); ok && at.namespace == namespace && m.group == group {
			members = append(members, "ConfigMap/"+at.name)
		}
	}
	return members
}

// treatment is what the controllers have done to a member.
func (w *world) treatment(at ref, m member) string {
	if strings.HasPrefix(at.name, bystanderPrefix) {
		return ", version " + w.versions[at]
	}
	for owner, s := range w.specs {
		if s == (sigApp{m.group, true}) && owner.namespace == at.namespace {
			return ", adopted by " + owner.String()
		}
	}
	return ""
}
