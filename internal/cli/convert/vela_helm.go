package convert

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// velaRelease is what a component of type helmchart, or of the FluxCD addon's type helm, says.
type velaRelease struct {
	helm            v1alpha1.Helm
	name, namespace string
	// unread are the properties that have no counterpart.
	unread []string
}

// replaceCharts gives each Helm component a definition of its chart. It runs once the overrides are merged in.
func (v *velaApp) replaceCharts() {
	replace := func(components []component, namespace string) {
		for i, c := range components {
			if (c.typ == "helm" || c.typ == "helmchart") && v.in.findDefinition("ComponentDefinition", v.namespace, c.typ) == nil {
				components[i] = v.chartComponent(c, namespace)
			}
		}
	}
	replace(v.base, "")
	for _, d := range v.deliveries {
		replace(d.components, cmp.Or(d.namespace, v.namespace, "default"))
	}
}

// chartComponent converts one component. destination is empty if it is not known.
func (v *velaApp) chartComponent(c component, destination string) component {
	read, key := readHelmChart, "key"
	if c.typ == "helm" {
		read, key = readFluxRelease, "valuesKey"
	}
	r := read(c)
	if _, err := semver.NewVersion(r.helm.Version); err != nil && r.helm.Repository != "" {
		c.at.report(Lost, "the chart must be pinned to one exact version")
		return c
	}
	if r.helm.Repository == "" || r.helm.Chart == "" {
		c.at.report(Lost, "only a chart in a Helm repository or an OCI registry converts: package it, and name it in a ComponentDefinition")
		return c
	}
	if r.namespace != "" && destination != "" && r.namespace != destination {
		c.at.report(Safeguard, "the release is in namespace %q, and Trimtab would install it in %q: give it a binding with that namespace", r.namespace, destination)
	}
	if len(r.unread) > 0 {
		c.at.report(Lost, "these properties have no counterpart: %s", strings.Join(r.unread, ", "))
	}
	sources, _ := c.properties["valuesFrom"].([]any)
	for _, item := range sources {
		ref := &v1alpha1.KeySelector{Name: textAt(item, "name"), Key: cmp.Or(textAt(item, key), "values.yaml"), Optional: dig(item, "optional") == true}
		source := v1alpha1.PropertiesSource{ConfigMapKeyRef: ref, Path: textAt(item, "targetPath")}
		if textAt(item, "kind") == "Secret" {
			source.SecretKeyRef, source.ConfigMapKeyRef = ref, nil
		}
		if from := cmp.Or(textAt(item, "namespace"), r.namespace, destination); destination != "" && from != cmp.Or(v.namespace, "default") {
			c.at.report(Lost, "%s is read from the Application's namespace, not from %q", ref.Name, from)
		}
		c.propertiesFrom = append(c.propertiesFrom, source)
	}
	c.instanceName = cmp.Or(r.name, c.name)
	c.at.report(Note, "the operator must list the chart's host in chart-hosts, and an installed release is handed over with: trimtab adopt --helm-release %s", c.instanceName)
	c.properties, _ = c.properties["values"].(map[string]any)
	c.typ = v.defineChart(r.helm)
	return c
}

// defineChart names a definition after its content, so that Applications which use one chart share it.
func (v *velaApp) defineChart(helm v1alpha1.Helm) string {
	text, _ := json.Marshal(helm) // It has only strings and booleans.
	d := &v1alpha1.ComponentDefinition{ObjectMeta: metav1.ObjectMeta{
		Namespace: v.namespace, Name: names{}.claim(fmt.Sprintf("%s-%s-%.3x", helm.Chart, helm.Version, sha256.Sum256(text))),
	}}
	d.Spec.Schematic.Helm = &helm
	if !slices.ContainsFunc(v.shared, func(o runtime.Object) bool { return reflect.DeepEqual(o, d) }) {
		v.shared = append(v.shared, d)
	}
	return d.Name
}

func readHelmChart(c component) velaRelease {
	p := c.properties
	r := velaRelease{name: textAt(p, "release", "name"), namespace: textAt(p, "release", "namespace"), helm: v1alpha1.Helm{
		Repository: textAt(p, "chart", "repoURL"), Chart: textAt(p, "chart", "source"), Version: textAt(p, "chart", "version"),
		SecretRef: reference(textAt(p, "chart", "auth", "secretRef", "name")), SkipHooks: dig(p, "options", "skipHooks") == true,
	}}
	if source := r.helm.Chart; strings.HasPrefix(source, "oci://") {
		var tag string
		r.helm.Chart, tag, _ = strings.Cut(path.Base(source), ":")
		r.helm.Repository, r.helm.Version = strings.TrimSuffix(source, "/"+path.Base(source)), cmp.Or(r.helm.Version, tag)
	} else if strings.Contains(source, "://") {
		r.helm.Repository = ""
	}
	r.unread = otherKeys(p, "chart", "release", "values", "valuesFrom", "options")
	for option, unusual := range map[string]bool{"includeCRDs": false, "skipTests": false, "atomic": true, "force": true, "recreatePods": true} {
		if dig(p, "options", option) == unusual {
			r.unread = append(r.unread, "options."+option)
		}
	}
	slices.Sort(r.unread)
	return r
}

func readFluxRelease(c component) velaRelease {
	p := c.properties
	r := velaRelease{name: textAt(p, "releaseName"), namespace: textAt(p, "targetNamespace"), helm: v1alpha1.Helm{
		Chart: textAt(p, "chart"), Version: textAt(p, "version"), SecretRef: reference(textAt(p, "secretRef")),
	}}
	if kind := textAt(p, "repoType"); kind == "" || kind == "helm" || kind == "oci" {
		r.helm.Repository = textAt(p, "url")
	}
	if r.name == "" && r.namespace != "" {
		// Flux's default.
		r.name = r.namespace + "-" + c.name
	}
	// Polling and retries are not needed for a pinned chart and a controller that never gives up.
	r.unread = otherKeys(p, "repoType", "url", "chart", "version", "secretRef", "releaseName", "targetNamespace", "values", "valuesFrom",
		"interval", "pullInterval", "timeout", "installTimeout", "retries", "upgradeCRD")
	return r
}

func textAt(value any, keys ...string) string {
	text, _ := dig(value, keys...).(string)
	return text
}

func reference(name string) *v1alpha1.Reference {
	if name == "" {
		return nil
	}
	return &v1alpha1.Reference{Name: name}
}

func otherKeys(properties map[string]any, known ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(properties)), func(key string) bool { return slices.Contains(known, key) })
}
