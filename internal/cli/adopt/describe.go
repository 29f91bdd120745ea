package adopt

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/cli/offline"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

const valuesKey = "values.yaml"

// describe returns the documents that install what a release has, and the values that they leave to a Secret.
func describe(r *helmrelease.Release, objects []*unstructured.Unstructured, o Options) (documents []runtime.Object, private map[string]any, err error) {
	meta := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: o.Namespace, Name: name} }
	typeOf := func(kind string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: kind}
	}
	helm := &v1alpha1.Helm{Repository: o.Repository, Chart: r.Chart.Name(), Version: r.Chart.Metadata.Version}
	if o.Repository == "" {
		archive, err := archiveOf(r, o.Chart)
		if err != nil {
			return nil, nil, err
		}
		helm.Chart, helm.ConfigMap = "", &v1alpha1.KeyReference{Name: o.Release + "-chart"}
		documents = append(documents, &corev1.ConfigMap{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: meta(helm.ConfigMap.Name),
			BinaryData: map[string][]byte{"chart.tgz": archive},
		})
	}
	definition := &v1alpha1.ComponentDefinition{TypeMeta: typeOf("ComponentDefinition"), ObjectMeta: meta(o.Release + "-chart")}
	definition.Spec.Schematic.Helm = helm

	component := v1alpha1.Component{Name: o.Release, InstanceName: o.Release, Type: definition.Name}
	public, private := splitValues(r.Config, secretTexts(objects))
	if len(public) > 0 {
		component.Properties = &runtime.RawExtension{}
		if component.Properties.Raw, err = json.Marshal(public); err != nil {
			return nil, nil, err
		}
	}
	if len(private) > 0 {
		component.PropertiesFrom = []v1alpha1.PropertiesSource{{SecretKeyRef: &v1alpha1.KeySelector{Name: o.valuesSecret(), Key: valuesKey}}}
	}
	app := &v1alpha1.Application{TypeMeta: typeOf("Application"), ObjectMeta: meta(o.Release)}
	app.Spec.ServiceAccountName, app.Spec.Components = o.ServiceAccount, []v1alpha1.Component{component}
	return append(documents, definition, app), private, nil
}

// archiveOf returns the given archive, or else packs the chart in the record.
func archiveOf(r *helmrelease.Release, given []byte) (archive []byte, err error) {
	name, version := r.Chart.Name(), r.Chart.Metadata.Version
	if archive = given; given != nil {
		c, err := loader.LoadArchive(bytes.NewReader(given))
		if err != nil {
			return nil, fmt.Errorf("--chart: %w", err)
		}
		if c.Name() != name || c.Metadata.Version != version {
			return nil, fmt.Errorf("--chart is %s %s, and the release has %s %s", c.Name(), c.Metadata.Version, name, version)
		}
	} else {
		if len(r.Chart.Metadata.Dependencies) > 0 || strings.Contains(r.Manifest, "# Source: "+name+"/charts/") {
			return nil, fmt.Errorf("%s %s has subcharts, which Helm's record lacks: give its --repository, or the chart with --chart", name, version)
		}
		// Helm packs values.yaml from its text, which it does not record.
		values, err := yaml.Marshal(r.Chart.Values)
		if err != nil {
			return nil, err
		}
		r.Chart.Raw = []*common.File{{Name: valuesKey, Data: values}}
		if archive, err = offline.PackChart(r.Chart); err != nil {
			return nil, err
		}
	}
	if len(archive) > corev1.MaxSecretSize {
		return nil, errors.New("the chart does not fit in a ConfigMap: give its --repository")
	}
	return archive, nil
}

// secretTexts returns the data of the Secrets among the objects.
func secretTexts(objects []*unstructured.Unstructured) (texts []string) {
	for _, o := range objects {
		if o.GetKind() != "Secret" {
			continue
		}
		for _, field := range []string{"data", "stringData"} {
			data, _ := o.Object[field].(map[string]any)
			for _, value := range data {
				text := fmt.Sprint(value)
				plain, _ := base64.StdEncoding.DecodeString(text)
				texts = append(texts, text, string(plain))
			}
		}
	}
	return texts
}

var secretName = regexp.MustCompile(`(?i)(password|passwd|token|secretkey|apikey|privatekey|credentials?)$`)

// splitValues sets apart the values that the chart puts in a Secret or that are named like one, and the nulls, which a
// client-side apply would drop.
func splitValues(values map[string]any, secrets []string) (public, private map[string]any) {
	public, private = map[string]any{}, map[string]any{}
	for key, value := range values {
		inner, _ := value.(map[string]any)
		if len(inner) == 0 {
			if isPrivate(key, value, secrets) {
				private[key] = value
			} else {
				public[key] = value
			}
			continue
		}
		open, hidden := splitValues(inner, secrets)
		if len(open) > 0 {
			public[key] = open
		}
		if len(hidden) > 0 {
			private[key] = hidden
		}
	}
	return public, private
}

// isPrivate judges a list as a whole, since lists are not merged.
func isPrivate(key string, value any, secrets []string) bool {
	const shortest = 4
	switch value := value.(type) {
	case nil:
		return true
	case string:
		return value != "" && secretName.MatchString(key) ||
			len(value) >= shortest && slices.ContainsFunc(secrets, func(text string) bool { return strings.Contains(text, value) })
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return isPrivate(key, item, secrets) })
	case map[string]any:
		_, private := splitValues(value, secrets)
		return len(private) > 0
	}
	return false
}
