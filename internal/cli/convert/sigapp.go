package convert

import (
	"errors"
	"slices"
	"strings"

	"github.com/trimtab-dev/trimtab/internal/app/componentkind"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// sigApplication converts an Application of app.k8s.io.
func sigApplication(s *source) {
	spec := s.root.get("spec")
	app := &v1alpha1.Application{ObjectMeta: metadata(s.root.get("metadata")), Spec: v1alpha1.ApplicationSpec{
		Selector: labelSelector(spec.get("selector"), Lost), Descriptor: sigDescriptor(spec),
	}}
	if app.Spec.Selector == nil {
		spec.get("selector").report(Note, "is empty, so the Application has no members")
	}
	sigKinds(spec.get("componentKinds"), &app.Spec)
	if phase := spec.get("assemblyPhase"); phase.text() != "Succeeded" {
		phase.drop(Lost, "readiness follows the members alone")
	}
	spec.get("info").drop(Lost, "an Application has no info: put what matters in descriptor.notes or descriptor.links")
	release := "trimtab release " + s.name
	if s.namespace != "" {
		release += " -n " + s.namespace
	}
	if owns := spec.get("addOwnerRef"); owns.flag() {
		owns.report(Note, "deleting the original deletes what it owns: run `%s` first. The new Application owns nothing that it selects", release)
	} else {
		s.root.report(Note, "run `%s` before deleting the original, in case it owns anything", release)
	}
	s.emit(app)
}

func sigKinds(n node, spec *v1alpha1.ApplicationSpec) {
	if n.empty() {
		n.report(Note, "is empty, so objects of every kind can be members")
	}
	index := componentkind.NewIndex(componentkind.Builtin())
	for _, item := range n.items() {
		group, kind := item.get("group").text(), strings.TrimSpace(item.get("kind").text())
		entry := v1alpha1.GroupKind{Group: componentkind.Group(group), Kind: kind}
		resolved, err := index.Resolve(group, kind)
		switch {
		case err == nil:
			entry = v1alpha1.GroupKind{Group: resolved.Kind.Group, Kind: resolved.Kind.Kind}
			if !resolved.Kind.Namespaced {
				spec.ClusterScoped = true
				item.report(Note, "%s is cluster-scoped, so the Application's ServiceAccount must be allowed to list it", entry.Kind)
			}
		case kind == "":
			item.report(Lost, "names no kind")
			continue
		case errors.Is(err, componentkind.ErrAmbiguous) || !strings.Contains(entry.Group, "."):
			item.report(Lost, "matches nothing until it is corrected: %v", err)
		}
		if !slices.Contains(spec.Kinds, entry) {
			spec.Kinds = append(spec.Kinds, entry)
		}
	}
}

func sigDescriptor(spec node) v1alpha1.Descriptor {
	// Early versions of the API had these fields in the spec itself.
	get := func(key string) node { return spec.get("descriptor", key).or(spec.get(key)) }
	d := v1alpha1.Descriptor{
		Type: caption(get("type")), Version: caption(get("version")), Description: caption(get("description")),
		Notes: caption(get("notes")), Maintainers: contacts(get("maintainers")), Owners: contacts(get("owners")),
	}
	for _, item := range get("keywords").items() {
		if keyword := caption(item); keyword != "" {
			d.Keywords = append(d.Keywords, keyword)
		}
	}
	for _, item := range get("links").items() {
		var link v1alpha1.Link
		if _, ok := item.value.(map[string]any); ok {
			link = v1alpha1.Link{Description: caption(item.get("description")), URL: caption(item.get("url"))}
		} else {
			link.URL = caption(item)
		}
		if link.URL != "" {
			d.Links = append(d.Links, link)
		} else if link.Description != "" {
			item.report(Note, "has no url, so it is left out")
		}
	}
	get("icons").drop(Lost, "a descriptor has no icons")
	return d
}

func contacts(n node) []v1alpha1.Contact {
	var out []v1alpha1.Contact
	for _, item := range n.items() {
		if _, ok := item.value.(map[string]any); ok {
			out = append(out, v1alpha1.Contact{Name: caption(item.get("name")), Email: caption(item.get("email")), URL: caption(item.get("url"))})
		} else if name := caption(item); name != "" {
			out = append(out, v1alpha1.Contact{Name: name})
		}
	}
	return out
}

// caption reads text for people, where a slip is no reason to give up on the document.
func caption(n node) string {
	switch value := n.take().(type) {
	case string:
		return value
	case int64, float64:
		text, _ := asText(value)
		n.report(Note, "is a number, and is written as %q: quote it to keep its spelling", text)
		return text
	}
	n.drop(Lost, "is not text")
	return ""
}
