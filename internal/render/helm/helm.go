// Package helm renders charts.
package helm

import "github.com/trimtab-dev/trimtab/internal/render"

// Compile says what is wrong with a chart whatever its values.
func Compile(render.Definition, []byte) error {
	return render.Errorf(render.InvalidChart, "charts are not supported")
}

// Check says which of a component's properties the chart's schemas refuse.
func Check(r render.Request) error { return Compile(r.Component.Definition, r.Chart) }

// Render returns a chart's objects, without Trimtab's labels or traits. Its errors name the component.
func Render(r render.Request) ([]render.Object, error) { return nil, Check(r) }
