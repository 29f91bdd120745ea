// Package v1alpha1 is the typed client of trimtab.dev/v1alpha1. Only this file is written by hand.
package v1alpha1

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned/scheme"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// Watch takes the place of the generated one, which parses each event five times. Every change of an Application's
// status brings its whole spec, which can be large.
func (c *applications) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	request := c.GetClient().Get().NamespaceIfScoped(c.GetNamespace(), c.GetNamespace() != "").Resource("applications")
	return kube.WatchJSON(ctx, request.VersionedParams(&options, scheme.ParameterCodec), &v1alpha1.Application{})
}
