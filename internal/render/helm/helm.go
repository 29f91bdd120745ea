package helm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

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
	return join(compileSchemas(c), parseErrors(c))
}

// Check says which of a component's properties the chart's schemas refuse.
func Check(request render.Request) (err error) {
	defer finish(&err, subject(request))
	r, err := prepare(request)
	if err != nil {
		return err
	}
	return r.check()
}

// Render renders a chart, without Trimtab's labels or traits. With no release it renders an install in which lookups
// find nothing and generated values are placeholders. Even beside an error, the result lists the lookups that were made.
func Render(request render.Request) (out render.Chart, err error) {
	defer finish(&err, subject(request))
	r, err := prepare(request)
	if err != nil {
		return out, err
	}
	if r.readsAPIs && r.Release != nil && r.Release.APIs == nil && !r.Release.AssumeAPIs {
		return render.Chart{ReadsAPIs: true, Incomplete: true}, nil
	}
	out, err = r.render()
	if r.cluster.unanswered {
		// The chart may have failed only for want of the answer.
		out, err = render.Chart{Incomplete: true}, nil
	}
	out.Lookups, out.ReadsAPIs = r.cluster.asked, r.readsAPIs
	return out, err
}

func subject(r render.Request) string {
	return fmt.Sprintf("component %q (%s)", r.Name, r.Component.Definition.Name)
}

// rendering is a chart with only its enabled subcharts, and all that it is rendered from.
type rendering struct {
	render.Request
	options      v1alpha1.Helm
	chart        *chart.Chart
	given        map[string]any
	capabilities *common.Capabilities
	readsAPIs    bool
	cluster      *cluster
	// parsed holds the documents of each rendered text, most of which are the same in every pass.
	parsed map[string][]document
}

func prepare(request render.Request) (*rendering, error) {
	r := &rendering{Request: request, options: *cmp.Or(request.Component.Definition.Helm, &v1alpha1.Helm{}), parsed: map[string][]document{}}
	var err error
	if r.chart, err = load(&r.options, request.Chart); err != nil {
		return nil, err
	}
	// Numbers are float64, as they are from Helm's own values files.
	if raw := request.Component.Properties; len(raw) > 0 && json.Unmarshal(raw, &r.given) != nil {
		return nil, render.Errorf(render.InvalidProperties, "properties: expected an object")
	}
	if r.capabilities, err = capabilitiesOf(request.Context.ClusterVersion); err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependencies(r.chart, r.given); err != nil {
		return nil, render.Errorf(render.InvalidProperties, "properties: %s", r.redact(err))
	}
	r.readsAPIs, r.cluster = mentions(r.chart, "APIVersions"), newCluster(request.Release)
	return r, nil
}

// values returns what templates see as the dot. Templates change it, so each pass needs its own.
func (r *rendering) values() (common.Values, error) {
	revision := 1
	if r.Release != nil {
		revision = r.Release.Revision
	}
	release := common.ReleaseOptions{Name: r.Context.Name, Namespace: r.Context.Namespace, Revision: revision, IsInstall: revision == 1, IsUpgrade: revision > 1}
	// Helm's own validation would follow a $ref to files and servers.
	top, err := util.ToRenderValuesWithSchemaValidation(r.chart, r.given, release, r.capabilities, true)
	if err != nil {
		return nil, render.Errorf(render.InvalidProperties, "properties: %s", r.redact(err))
	}
	return top, nil
}

func (r *rendering) check() error {
	var version error
	want, got := r.chart.Metadata.KubeVersion, r.capabilities.KubeVersion.String()
	if want != "" && r.Context.ClusterVersion != "" && !chartutil.IsCompatibleRange(want, got) {
		version = fmt.Errorf("the chart requires kubeVersion %s, and the cluster runs %s", want, got)
	}
	top, err := r.values()
	if err == nil {
		values, _ := top["Values"].(common.Values)
		err = validate(r.chart, values)
	}
	return join(version, err)
}

func (r *rendering) render() (out render.Chart, err error) {
	crds, crdErr := readCRDs(r.chart)
	r.capabilities.APIVersions = apisOf(r.Release, r.capabilities, crds)
	markFiles(r.chart)
	if err := join(r.check(), crdErr); err != nil {
		// A template that trips over a value of the wrong type says nothing new, but one that asks for a value does.
		_, more := r.execute(newGenerator(nil))
		if fault, ok := errors.AsType[*render.Error](more); !ok || fault.Reason != render.Refused {
			more = nil
		}
		r.cluster.unanswered = false
		return out, join(err, more)
	}
	found, err := r.generate(&out)
	if err != nil {
		return render.Chart{}, err
	}
	out.Name, out.Version = r.chart.Name(), r.chart.Metadata.Version
	if !r.options.SkipHooks {
		out.Hooks = hooksOf(found)
	}
	if out.Objects, err = arrange(found); err != nil || len(crds) == 0 {
		return out, err
	}
	for _, crd := range crds {
		out.CRDKinds = append(out.CRDKinds, render.LookupOf(crd, r.Context.Namespace))
	}
	out.CRDs, err = json.Marshal(crds)
	return out, err
}

// mentions reports whether a word is in a chart's templates or values, its subcharts' included.
func mentions(c *chart.Chart, word string) (found bool) {
	eachChart(c, func(c *chart.Chart) {
		for _, file := range slices.Concat(c.Templates, c.Raw) {
			found = found || bytes.Contains(file.Data, []byte(word))
		}
	})
	return found
}

func eachChart(c *chart.Chart, visit func(*chart.Chart)) {
	visit(c)
	for _, sub := range c.Dependencies() {
		eachChart(sub, visit)
	}
}

// maxMessage keeps an error fit for a condition.
const maxMessage = 2048

// finish gives an error its subject. Helm's libraries panic on some malformed charts.
func finish(err *error, subject string) {
	if recover() != nil {
		*err = errors.New("the chart made Helm's engine panic")
	}
	if *err == nil {
		return
	}
	fault := faultOf(*err)
	// An error within includes names each of them, and its cause last.
	if half, message := maxMessage/2, fault.Message; len(message) > maxMessage {
		fault.Message = strings.ToValidUTF8(message[:half]+" ... "+message[len(message)-half:], "")
	}
	fault.Message = subject + ": " + fault.Message
	*err = &fault
}

func faultOf(err error) render.Error {
	if known, ok := errors.AsType[*render.Error](err); ok {
		return *known
	}
	return render.Error{Reason: render.InvalidChart, Message: err.Error()}
}

// join makes one fault of several, with the reason of the first.
func join(errs ...error) error {
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(errs) == 0 {
		return nil
	}
	all := faultOf(errs[0])
	for _, err := range errs[1:] {
		all.Message += "; " + err.Error()
	}
	return &all
}
