package engine

import (
	"cmp"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// assumedVersion is that of the Kubernetes libraries. With no version at all, outputs under a condition on it would
// vanish.
const assumedVersion = "v1.36.0"

// newContext returns what a template of use sees as context, but for output and outputs.
func newContext(request render.Request, use render.Use, properties map[string]any) map[string]any {
	c := request.Context
	context := map[string]any{
		"name":           c.Name,
		"namespace":      c.Namespace,
		"appName":        c.AppName,
		"appRevision":    c.AppRevision,
		"appRevisionNum": c.AppRevisionNum,
		"appLabels":      c.AppLabels,
		"appAnnotations": c.AppAnnotations,
		"revision":       fmt.Sprintf("%s-v%d", c.Name, c.AppRevisionNum),
		"componentName":  c.Name,
		"componentType":  request.Component.Definition.Name,
		"cluster":        c.Cluster,
		"parameter":      properties,
		"replicaKey":     "",
		"workflowName":   "",
		"publishVersion": "",
	}
	if use.Definition.Kind == render.TraitKind {
		context["traitType"] = use.Definition.Name
	}
	gitVersion := cmp.Or(c.ClusterVersion, assumedVersion)
	if v, err := version.ParseGeneric(gitVersion); err == nil {
		// KubeVela's major is a string, and its minor a number.
		context["clusterVersion"] = map[string]any{
			"major":      strconv.FormatUint(uint64(v.Major()), 10),
			"minor":      int64(v.Minor()),
			"gitVersion": gitVersion,
			"platform":   "",
		}
	}
	return context
}

// addOutput sets context.outputs.KEY. Until then there is no context.outputs, which templates test for.
func addOutput(context map[string]any, key string, object any) {
	outputs, ok := context["outputs"].(map[string]any)
	if !ok {
		outputs = map[string]any{}
		context["outputs"] = outputs
	}
	outputs[key] = object
}
