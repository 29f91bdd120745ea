package revision

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// annotationCharts lists the digests of the charts that a stored copy renders.
const annotationCharts = "revisions.trimtab.dev/charts"

var byChart = watch.NewIndex("chart", func(e entry) []string { return strings.Fields(e.Annotations[annotationCharts]) })

func annotateCharts[T payload[T]](annotations map[string]string, value T) {
	content, _ := any(value).(Content)
	var digests []string
	for _, d := range content.Definitions[render.ComponentKind] {
		if d.ChartDigest != "" {
			digests = append(digests, d.ChartDigest)
		}
	}
	if len(digests) > 0 {
		slices.Sort(digests)
		annotations[annotationCharts] = strings.Join(slices.Compact(digests), " ")
	}
}

// WithChart returns the revisions and snapshots that may need an archive from a definition in that namespace.
func (r *Reader) WithChart(ctx context.Context, namespace, digest string) ([]*metav1.PartialObjectMetadata, error) {
	if namespace == r.system {
		namespace = metav1.NamespaceAll
	}
	return r.entries.ListBy(ctx, byChart, namespace, digest)
}
