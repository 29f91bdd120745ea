// Package render is the contract for turning components into objects. It links neither CUE nor Helm.
//
//   - The same request gives the same objects, but for what [Chart.Generated] reports, and rendering touches nothing outside.
//   - A fault of a definition or of its properties is an [*Error], which no retry fixes. Any other error may pass.
//   - No error quotes a property's value, which may be a secret.
package render

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Renderer evaluates definitions. It is safe for concurrent use, and its results are the caller's to change.
type Renderer interface {
	// Compile says what is wrong with a definition whatever its properties. chart is a Helm definition's archive.
	Compile(ctx context.Context, definition Definition, chart []byte) error
	// Check says which properties of a component and its traits are wrong, missing or unknown.
	Check(ctx context.Context, request Request) error
	// Render checks the properties and the traits' rules, and returns the component's objects with its traits applied.
	Render(ctx context.Context, request Request) ([]Object, error)
	// RenderChart is Render for a Helm definition, with all else that a chart makes and asks for. Even beside an [*Error],
	// the result lists the chart's lookups.
	RenderChart(ctx context.Context, request Request) (Chart, error)
	// Judge evaluates the status templates of a component and its traits over the live state of what Render returned.
	// It returns a verdict for the component and then one for each trait.
	Judge(ctx context.Context, request Request, live []Object) ([]Verdict, error)
}

// Request is all that one component is rendered from.
type Request struct {
	// Name is the component's, in its Application.
	Name      string  `json:"name"`
	Context   Context `json:"context"`
	Component Use     `json:"component"`
	Traits    []Use   `json:"traits,omitempty"`
	// NamedAfter maps the key of an output that has no name to the key that it is named after, where the two differ.
	NamedAfter map[string]string `json:"namedAfter,omitempty"`
	// Tenant is the Application's namespace, which a binding cannot choose. It decides only whose turn the render takes.
	Tenant string `json:"-"`
	// Chart is the archive, if the component's definition is a Helm one.
	Chart []byte `json:"chart,omitempty"`
	// Release is for RenderChart. Without it lookups find nothing, and generated values are placeholders.
	Release *Release `json:"release,omitempty"`
}

// Use is a definition with the values of its parameters.
type Use struct {
	Definition Definition `json:"definition"`
	// Properties is a JSON object, or empty.
	Properties json.RawMessage `json:"properties,omitempty"`
}

// Context is what a template knows of where it is used, under these names. The renderer adds componentType, revision,
// output and outputs.
type Context struct {
	// Name is the instance name.
	Name           string            `json:"name"`
	Namespace      string            `json:"namespace"`
	AppName        string            `json:"appName"`
	AppRevision    string            `json:"appRevision"`
	AppRevisionNum int64             `json:"appRevisionNum"`
	AppLabels      map[string]string `json:"appLabels,omitempty"`
	AppAnnotations map[string]string `json:"appAnnotations,omitempty"`
	// Cluster is a Target's name, or "local".
	Cluster string `json:"cluster"`
	// ClusterVersion is a gitVersion such as v1.36.3. Templates see it as {major, minor, gitVersion, platform}.
	ClusterVersion string `json:"clusterVersion"`
}

// Object is one rendered object. It has an apiVersion, a kind, a name, and the labels [LabelApplication] and
// [LabelComponent]. It has a namespace only if the template gave one.
type Object struct {
	// Source is 0 for an object of the component's, and 1 + its index for a trait's.
	Source int `json:"source"`
	// Key is empty for the workload, a template's output. Otherwise it is the NAME of outputs.NAME, or for a chart
	// KIND-NAME in lower case.
	Key      string                     `json:"key,omitempty"`
	Manifest *unstructured.Unstructured `json:"manifest"`
	// LabeledPods is set for a workload other than a Job whose spec.template has both labels only from the renderer.
	LabeledPods bool `json:"-"`
}

// The labels that KubeVela's templates select on.
const (
	// LabelApplication holds [Context.AppName].
	LabelApplication = "app.oam.dev/name"
	// LabelComponent holds the instance name.
	LabelComponent = "app.oam.dev/component"
)

// Verdict is what one definition's status templates say.
type Verdict struct {
	// Healthy is nil if the definition has no health policy, which leaves its objects to kstatus.
	Healthy *bool  `json:"healthy,omitempty"`
	Message string `json:"message,omitempty"`
}
