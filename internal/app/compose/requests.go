package compose

import (
	"cmp"
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Where is what a revision does not say of the place it is rendered for.
type Where struct {
	// Namespace is the Application's. A binding's destination, which its snapshot holds, comes first.
	Namespace string
	// Cluster is a Target's name. The default is "local".
	Cluster string
	// ClusterVersion is a gitVersion such as v1.36.3.
	ClusterVersion string
}

// Requests validates the components and returns them, each after those that it depends on, with no Objects or Chart
// yet. They share memory with content.
func Requests(content revision.Content, where Where) ([]render.Component, error) {
	owner := cmp.Or(content.Binding, content.Application)
	sorted, err := order(owner, content.Spec.Components)
	if err != nil {
		return nil, err
	}
	components := make([]render.Component, len(sorted))
	for at, i := range sorted {
		c := &content.Spec.Components[i]
		request := render.Request{Name: c.Name, Tenant: where.Namespace, Context: render.Context{
			Name: InstanceOf(owner, c), Namespace: cmp.Or(content.Namespace, where.Namespace),
			AppName: revision.Label(content.Application), AppRevision: content.Revision, AppRevisionNum: content.Number,
			AppLabels: content.Labels, AppAnnotations: content.Annotations,
			Cluster: cmp.Or(where.Cluster, v1alpha1.LocalCluster), ClusterVersion: where.ClusterVersion,
		}}
		request.NamedAfter = content.NamedAfter(c.Name)
		if request.Component, err = use(&content, render.ComponentKind, c.Type, c.Properties); err != nil {
			return nil, err
		}
		for _, t := range c.Traits {
			trait, err := use(&content, render.TraitKind, t.Type, t.Properties)
			if err != nil {
				return nil, err
			}
			request.Traits = append(request.Traits, trait)
		}
		components[at] = render.Component{Request: request, DependsOn: c.DependsOn, PropertiesFrom: c.PropertiesFrom}
	}
	return components, nil
}

func use(content *revision.Content, kind render.Kind, typ string, properties *runtime.RawExtension) (render.Use, error) {
	definition, err := content.Definition(kind, typ)
	if err != nil {
		return render.Use{}, render.Errorf(render.InvalidTemplate, "%v", err)
	}
	var values json.RawMessage
	if properties != nil {
		values = properties.Raw
	}
	return render.Use{Definition: definition, Properties: values}, nil
}
