// Package admin is a cluster administrator for tests. It names an object as "RESOURCE[.GROUP] [NAMESPACE/]NAME", reads
// it by JSONPath as kubectl does, and ends the test on an error.
package admin

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/util/jsonpath"

	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

// ReadyCondition is the JSONPath of an object's Ready condition.
const ReadyCondition = `.status.conditions[?(@.type=="Ready")]`

// Client acts on one cluster for one test.
type Client struct {
	*testing.T
	Stack *stack.Stack
	Kube  kubernetes.Interface

	dynamic dynamic.Interface
	mapper  meta.ResettableRESTMapper
}

// Connect returns the administrator of s.
func Connect(t *testing.T, s *stack.Stack) Client {
	kube := kubernetes.NewForConfigOrDie(s.Config())
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(kube.Discovery()))
	return Client{t, s, kube, dynamic.NewForConfigOrDie(s.Config()), mapper}
}

// Must ends the test unless err is nil.
func (c Client) Must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// Apply applies YAML documents on the server side.
func (c Client) Apply(manifests ...string) {
	c.Helper()
	c.Must(c.Stack.Apply(c.Context(), []byte(strings.Join(manifests, "\n---\n"))))
}

// Resource returns the client for "RESOURCE[.GROUP]".
func (c Client) Resource(name string) dynamic.NamespaceableResourceInterface {
	c.Helper()
	partial := schema.ParseGroupResource(name).WithVersion("")
	resource, err := c.mapper.ResourceFor(partial)
	if meta.IsNoMatchError(err) {
		c.mapper.Reset()
		resource, err = c.mapper.ResourceFor(partial)
	}
	c.Must(err)
	return c.dynamic.Resource(resource)
}

// At returns an object's client and name.
func (c Client) At(key string) (dynamic.ResourceInterface, string) {
	c.Helper()
	resource, name, _ := strings.Cut(key, " ")
	if namespace, name, ok := strings.Cut(name, "/"); ok {
		return c.Resource(resource).Namespace(namespace), name
	}
	return c.Resource(resource), name
}

// Get returns the API's error.
func (c Client) Get(key string) (*unstructured.Unstructured, error) {
	client, name := c.At(key)
	return client.Get(c.Context(), name, metav1.GetOptions{})
}

// Patch sends a JSON merge patch.
func (c Client) Patch(key, patch string) {
	c.Helper()
	client, name := c.At(key)
	_, err := client.Patch(c.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	c.Must(err)
}

// Remove deletes an object, and does not wait.
func (c Client) Remove(key string) {
	c.Helper()
	client, name := c.At(key)
	c.Must(client.Delete(c.Context(), name, metav1.DeleteOptions{}))
}

// Read evaluates a JSONPath template. An object that does not exist reads as "absent".
func (c Client) Read(key, template string) string {
	c.Helper()
	obj, err := c.Get(key)
	if apierrors.IsNotFound(err) {
		return "absent"
	}
	c.Must(err)
	var text strings.Builder
	path := jsonpath.New(key).AllowMissingKeys(true)
	c.Must(errors.Join(path.Parse(template), path.Execute(&text, obj.Object)))
	return text.String()
}

// Is checks a value now.
func (c Client) Is(key, template, want string) {
	c.Helper()
	if got := c.Read(key, template); got != want {
		c.Errorf("%s: %s is %q, want %q", key, template, got, want)
	}
}

// Await waits for any one of the values.
func (c Client) Await(key, template string, want ...string) {
	c.Helper()
	clustertest.Eventually(c.T, key, func() error {
		if got := c.Read(key, template); !slices.Contains(want, got) {
			return fmt.Errorf("%s is %q, want %q; the status is %s", template, got, want, c.Read(key, "{.status}"))
		}
		return nil
	})
}

// Ready waits for each object to be Ready at its present generation.
func (c Client) Ready(keys ...string) {
	c.Helper()
	for _, key := range keys {
		c.Await(key, "{.status.observedGeneration} {"+ReadyCondition+".status}", c.Read(key, "{.metadata.generation} True"))
	}
}

// Each calls f for every object of the resources that is not being deleted.
func (c Client) Each(resources []string, f func(key string, obj *unstructured.Unstructured)) {
	c.Helper()
	for _, resource := range resources {
		list, err := c.Resource(resource).List(c.Context(), metav1.ListOptions{})
		c.Must(err)
		for _, obj := range list.Items {
			if obj.GetDeletionTimestamp() == nil {
				f(resource+" "+strings.TrimPrefix(obj.GetNamespace()+"/"+obj.GetName(), "/"), &obj)
			}
		}
	}
}
