// Mixed is one process that hosts a native, a Knative and a controller-runtime controller. Each notes on an object with
// the label mixed.trimtab.dev/count how many entries it has, and all three report the same metrics.
package main

import (
	"context"
	"fmt"
	"log"
	"strconv"

	"go.opencensus.io/stats"
	"go.opencensus.io/stats/view"
	"go.opencensus.io/tag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/adapter/controllerruntime"
	"github.com/trimtab-dev/trimtab/pkg/adapter/knative"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

var controllers = []controller.Definition{
	controller.Define("native", newServiceAccountController),
	knative.Define("knative", NewConfigMapController),
	controllerruntime.Define("controller-runtime", controllerruntime.Options{}, setUpSecrets),
}

func main() {
	if err := view.Register(countsWritten); err != nil {
		log.Fatal(err)
	}
	sharedmain.Main("mixed", controllers...)
}

const (
	countLabel        = "mixed.trimtab.dev/count"
	entriesAnnotation = "mixed.trimtab.dev/entries"
)

// An OpenCensus view needs no exporter: it appears on /metrics.
var (
	styleTag      = tag.MustNewKey("style")
	written       = stats.Int64("mixed_counts_written", "Counts written to objects", stats.UnitDimensionless)
	countsWritten = &view.View{Measure: written, TagKeys: []tag.Key{styleTag}, Aggregation: view.Count()}
)

// note sends a merge patch if an object asks for its count and does not show it.
func note(ctx context.Context, style string, obj metav1.Object, entries int, send func(patch []byte) error) error {
	count := strconv.Itoa(entries)
	if _, asks := obj.GetLabels()[countLabel]; !asks || obj.GetAnnotations()[entriesAnnotation] == count {
		return nil
	}
	if err := send(fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, entriesAnnotation, count)); err != nil {
		return err
	}
	return stats.RecordWithTags(ctx, []tag.Mutator{tag.Upsert(styleTag, style)}, written.M(1))
}
