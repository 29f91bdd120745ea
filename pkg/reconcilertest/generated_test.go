package reconcilertest_test

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/listers"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/injection"

	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
)

// widgetInformer has the shape of a generated informer: it is client-go's own, and tells nobody its kind.
type widgetInformer struct{ shared cache.SharedIndexInformer }

func (w widgetInformer) Informer() cache.SharedIndexInformer { return w.shared }

func (w widgetInformer) Lister() listers.ResourceIndexer[*widget] {
	return listers.New[*widget](w.shared.GetIndexer(), testkit.Resource("Widget").GroupResource())
}

func newWidgetInformer(ctx context.Context) (widgetInformer, error) {
	version, scheme := testkit.Kind("Widget").GroupVersion(), runtime.NewScheme()
	scheme.AddKnownTypes(version, &widget{})
	metav1.AddToGroupVersion(scheme, version)
	config := rest.CopyConfig(injection.GetConfig(ctx))
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/apis", &version, serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return widgetInformer{}, err
	}
	source := cache.NewFilteredListWatchFromClient(client, "widgets", "", func(*metav1.ListOptions) {})
	return widgetInformer{cache.NewSharedIndexInformer(source, &widget{}, 0, cache.Indexers{})}, nil
}
