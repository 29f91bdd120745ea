package caches

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

var errNotAList = errors.New("the server's reply is not a list of that kind")

// customListWatch reads a custom kind into the Go type of example. No scheme need know that, nor a type for its list.
func customListWatch(client rest.Interface, path string, example kube.Object) *cache.ListWatch {
	get := func(options metav1.ListOptions) *rest.Request {
		return client.Get().AbsPath(path).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			body, err := kube.Body(ctx, get(options))
			if err != nil {
				return nil, err
			}
			return decodeList(string(body), example)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.Watch = true
			return kube.WatchJSON(ctx, get(options), example)
		},
	}
}

func decodeList(body string, example kube.Object) (runtime.Object, error) {
	list, items := &metav1.List{}, gjson.Get(body, "items")
	if !gjson.Valid(body) || !items.IsArray() && items.Raw != "null" || kjson.Unmarshal([]byte(gjson.Get(body, "metadata").Raw), &list.ListMeta) != nil {
		return nil, errNotAList
	}
	for _, item := range items.Array() {
		obj := example.DeepCopyObject()
		if err := kjson.Unmarshal([]byte(item.Raw), obj); err != nil {
			name := cache.NewObjectName(item.Get("metadata.namespace").Str, item.Get("metadata.name").Str)
			return nil, fmt.Errorf("%s does not fit %T: %w", name, example, err)
		}
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{}) // As from a watch.
		list.Items = append(list.Items, runtime.RawExtension{Object: obj})
	}
	return list, nil
}
