package reconcilertest

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// checkKind refuses a misspelt kind or version of a known group, whose absence would prove nothing.
func (r *run) checkKind(d document) error {
	kind := d.GroupVersionKind()
	if _, served := r.cluster(d.cluster).mapping(kind); served {
		return nil
	}
	_, builtInGroups := builtIn()
	known := builtInGroups[kind.Group]
	for resource, name := range r.kinds {
		if resource.Group == kind.Group && name == kind.Kind {
			return nil // Its CRD comes or goes in a step.
		}
		known = known || resource.Group == kind.Group
	}
	if !known {
		return nil
	}
	return fmt.Errorf("%w %s in %s, so its absence proves nothing", errNotServed, kind.Kind, kind.GroupVersion())
}

// checkFields refuses a nameless object that nothing could match. Only the server in memory can tell.
func (r *run) checkFields(d document) error {
	server := r.cluster(d.cluster).server
	if d.GetName() != "" || server == nil {
		return nil
	}
	given := &object{Object: maps.Clone(d.given)}
	given.SetGroupVersionKind(d.GroupVersionKind())
	if err := server.CheckFields(given); err != nil {
		return fmt.Errorf("no %s can be as given, so its absence proves nothing: %w", d.GetKind(), err)
	}
	return nil
}

// checkClusters refuses an absence in a cluster to which nothing leads. It is for the end of a run, since a cluster
// may first be reached after the step that expects the absence.
func (r *run) checkClusters() {
	for _, s := range slices.Concat(r.steps(), r.invariants) {
		for _, d := range s.docs {
			if s.verb == verbAbsent && d.cluster != "" && !r.leadsTo(d.cluster) {
				r.find(unmet, fmt.Sprintf("the row has no Kubeconfig for the cluster %q and no object in it, so the absence of %s proves nothing", d.cluster, d))
			}
		}
	}
}

func (r *run) reach(cluster string) { r.journal.update(func() { r.reached[cluster] = true }) }

func (r *run) leadsTo(cluster string) (found bool) {
	if r.journal.update(func() { found = r.reached[cluster] }); found {
		return true
	}
	host := "https://" + cluster + remoteSuffix
	return slices.ContainsFunc(r.documents(), func(d document) bool { return d.cluster == cluster || mentions(d.Object, host) }) ||
		slices.ContainsFunc(r.cluster("").snapshot(), func(obj *object) bool { return mentions(obj.Object, host) })
}

// mentions reports whether any string in decoded JSON holds text, plainly or in base64 as a Secret does.
func mentions(value any, text string) bool {
	var items []any
	switch value := value.(type) {
	case string:
		decoded, _ := base64.StdEncoding.DecodeString(value)
		return strings.Contains(value, text) || bytes.Contains(decoded, []byte(text))
	case map[string]any:
		items = slices.Collect(maps.Values(value))
	case []any:
		items = value
	}
	return slices.ContainsFunc(items, func(item any) bool { return mentions(item, text) })
}

// blank reports whether a document gives nothing but its kind.
func (d document) blank() bool {
	for name, value := range d.given {
		if fields, ok := value.(map[string]any); name != "apiVersion" && name != "kind" && (name != "metadata" || !ok || len(fields) > 0) {
			return false
		}
	}
	return true
}
