package convert

import "slices"

// replaceRaw turns KubeVela's older type for one object into k8s-objects. It runs once the overrides are merged in.
func (v *velaApp) replaceRaw() {
	if v.in.findDefinition("ComponentDefinition", v.namespace, "raw") != nil {
		return
	}
	lists := [][]component{v.base}
	for _, d := range v.deliveries {
		lists = append(lists, d.components)
	}
	for _, components := range lists {
		for i, c := range components {
			if c.typ == "raw" {
				components[i].typ, components[i].properties = "k8s-objects", fields("objects", []any{c.properties})
			}
		}
	}
}

// placeObjects sends the objects that are written out in a component where KubeVela would. It puts them in the
// destination's namespace whichever they name, and lets a label choose another cluster.
func (d *delivery) placeObjects() {
	for at, c := range d.components {
		objects, isList := c.properties["objects"].([]any)
		if c.typ != "k8s-objects" || !isList {
			continue
		}
		objects = slices.Clone(objects)
		for i, item := range objects {
			object, _ := item.(map[string]any)
			if cluster, _ := dig(object, "metadata", "labels", "app.oam.dev/cluster").(string); cluster != "" && cluster != d.cluster {
				c.at.report(Safeguard, "label app.oam.dev/cluster keeps objects[%d] in cluster %q, and Trimtab would send it wherever its component goes", i, cluster)
			}
			if namespace, _ := dig(object, "metadata", "namespace").(string); namespace != "" && d.namespace != "" && namespace != d.namespace {
				c.at.report(Note, "objects[%d] goes to the destination's namespace %q, as in KubeVela", i, d.namespace)
				objects[i] = merge(object, fields("metadata", fields("namespace", d.namespace)))
			}
		}
		d.components[at].properties = merge(c.properties, map[string]any{"objects": objects})
	}
}

// noteDifferences tells how the objects differ from those that KubeVela made.
func (v *velaApp) noteDifferences() {
	if len(v.app.Labels)+len(v.app.Annotations) > 0 {
		v.root.get("metadata").report(Note, "labels and annotations stay on the Application, where KubeVela copied them to its objects: "+
			"the labels and annotations traits do that")
	}
	for _, c := range v.base {
		if c.typ == "task" && v.in.findDefinition("ComponentDefinition", v.namespace, c.typ) == nil {
			c.at.report(Note, "the Job is named %q; if KubeVela named it %q, as recent versions do, it runs again", c.name, v.name+"-"+c.name)
		}
	}
	v.root.report(Note, "the objects keep their names unless those held a hash, and deleting the original deletes them "+
		"unless it has the finalizer app.oam.dev/orphan-resource")
}
