// Package helm renders charts with Helm's engine, in this process.
//
//   - It touches no file and no network, and the same request gives the same objects: a chart whose objects depend on
//     chance or on the clock is refused.
//   - Only test hooks and NOTES.txt are left out unasked. Other hooks and lookup are refused unless the definition says
//     what to do with them.
//   - Every error is a [render.Error] that names the component or the definition.
package helm

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Compile says what is wrong with a chart whatever its values.
func Compile(definition render.Definition, archive []byte) (err error) {
	defer finish(&err, fmt.Sprintf("definition %q", definition.Name))
	c, err := load(definition.Helm, archive)
	if err != nil {
		return err
	}
	if err := compileSchemas(c); err != nil {
		return err
	}
	// The engine parses every template before it runs one, and has no way to do only that. With no values, the first
	// that it runs usually fails at once.
	_, err = engine.Engine{CustomTemplateFuncs: new(world).functions()}.Render(c, common.Values{})
	if err != nil && strings.HasPrefix(err.Error(), "parse error") {
		return err
	}
	return nil
}

// Check says which of a component's properties the chart's schemas refuse.
func Check(request render.Request) (err error) {
	defer finish(&err, subject(request))
	_, _, err = prepare(request)
	return err
}

// Render returns a chart's objects in Helm's order of installation, without Trimtab's labels or traits.
func Render(request render.Request) (objects []render.Object, err error) {
	defer finish(&err, subject(request))
	first := &world{}
	found, err := execute(request, first)
	if err != nil {
		return nil, err
	}
	if len(first.unstable) > 0 {
		// Charts often draw a random default and then prefer a given value, so a call alone proves nothing.
		again, err := execute(request, &world{other: true})
		if err != nil {
			return nil, err
		}
		if err := sameObjects(found, again, slices.Sorted(maps.Keys(first.unstable))); err != nil {
			return nil, err
		}
	}
	return arrange(found)
}

func subject(r render.Request) string {
	return fmt.Sprintf("component %q (%s)", r.Name, r.Component.Definition.Name)
}

// maxMessage keeps an error fit for a condition.
const maxMessage = 2048

// finish gives an error its subject, and a reason if it has none. Helm's libraries panic on some malformed charts.
func finish(err *error, subject string) {
	if recover() != nil {
		*err = errors.New("the chart made Helm's engine panic")
	}
	if *err == nil {
		return
	}
	fault := render.Error{Reason: render.InvalidChart}
	if known, ok := errors.AsType[*render.Error](*err); ok {
		fault = *known
	}
	message := (*err).Error()
	// An error within includes names each of them, and its cause last.
	if half := maxMessage / 2; len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:half]+" ... "+message[len(message)-half:], "")
	}
	fault.Message = subject + ": " + message
	*err = &fault
}

// prepare returns the chart with only its enabled subcharts, and the values that its templates see.
func prepare(request render.Request) (*chart.Chart, common.Values, error) {
	c, err := load(request.Component.Definition.Helm, request.Chart)
	if err != nil {
		return nil, nil, err
	}
	// Numbers are float64, as they are from Helm's own values files.
	var given map[string]any
	if raw := request.Component.Properties; len(raw) > 0 && json.Unmarshal(raw, &given) != nil {
		return nil, nil, render.Errorf(render.InvalidProperties, "properties: expected an object")
	}
	capabilities, err := capabilitiesOf(request.Context.ClusterVersion)
	if err != nil {
		return nil, nil, err
	}
	if want, got := c.Metadata.KubeVersion, capabilities.KubeVersion.String(); want != "" && !chartutil.IsCompatibleRange(want, got) {
		if request.Context.ClusterVersion != "" {
			return nil, nil, fmt.Errorf("the chart requires kubeVersion %s, and the cluster runs %s", want, got)
		}
	}
	var top common.Values
	if err = chartutil.ProcessDependencies(c, given); err == nil {
		release := common.ReleaseOptions{Name: request.Context.Name, Namespace: request.Context.Namespace, Revision: 1, IsInstall: true}
		// Helm's own validation would follow a $ref to files and servers.
		top, err = util.ToRenderValuesWithSchemaValidation(c, given, release, capabilities, true)
	}
	if err != nil {
		return nil, nil, render.Errorf(render.InvalidProperties, "properties: %s", redact(err.Error(), request.Component.Properties))
	}
	values, _ := top["Values"].(common.Values)
	return c, top, validate(c, values)
}

func execute(request render.Request, w *world) ([]document, error) {
	c, top, err := prepare(request)
	if err != nil {
		return nil, err
	}
	var options v1alpha1.Helm
	if h := request.Component.Definition.Helm; h != nil {
		options = *h
	}
	files, err := engine.Engine{CustomTemplateFuncs: w.functions()}.Render(c, top)
	if w.lookedUp != "" && !options.EmptyLookups {
		return nil, fmt.Errorf("the chart calls lookup for a %s, which is not supported: if it can do without the answer, as under "+
			`"helm template", set emptyLookups: true in the definition's spec.schematic.helm`, redact(w.lookedUp, request.Component.Properties))
	}
	if err != nil {
		reason := render.InvalidTemplate
		if strings.HasPrefix(err.Error(), "execution error at") {
			reason = render.Refused
		}
		return nil, render.Errorf(reason, "%s", strings.Join(strings.Fields(redact(err.Error(), request.Component.Properties)), " "))
	}
	return documents(c, files, options.SkipHooks)
}
