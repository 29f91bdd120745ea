package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

const crdKind = "CustomResourceDefinition"

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// crdFields is what the server reads and writes of a CRD.
type crdFields struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Conversion crdConversion `json:"conversion"`
	} `json:"spec"`
}

type crdConversion struct {
	Strategy string `json:"strategy"`
	Webhook  struct {
		// A CRD's client configuration has the fields of an admission webhook's.
		ClientConfig   registrationv1.WebhookClientConfig `json:"clientConfig"`
		ReviewVersions []string                           `json:"conversionReviewVersions"`
	} `json:"webhook"`
}

// crd is one CRD in the API. It is never created or deleted.
type crd struct {
	client dynamic.Interface
	name   string
}

// read shows the CRD's conversion as a configuration of one entry, or with another strategy of none.
func (c crd) read(ctx context.Context) (configuration, error) {
	var live crdFields
	obj, err := c.client.Resource(crdResource).Get(ctx, c.name, metav1.GetOptions{})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &live)
	}
	if err != nil {
		return configuration{}, c.failed("get", err)
	}
	config := configuration{kind: crdKind, meta: &live.Metadata}
	if conversion := live.Spec.Conversion; conversion.Strategy == "Webhook" {
		config.entries = []entry{{ClientConfig: conversion.Webhook.ClientConfig, AdmissionReviewVersions: conversion.Webhook.ReviewVersions}}
	}
	config.put = func(ctx context.Context, entries []entry) error { return c.put(ctx, &live.Metadata, entries[0]) }
	return config, nil
}

// put fails with a conflict if someone else has written since the read.
func (c crd) put(ctx context.Context, meta *metav1.ObjectMeta, e entry) error {
	conversion := crdConversion{Strategy: "Webhook"}
	conversion.Webhook.ClientConfig, conversion.Webhook.ReviewVersions = e.ClientConfig, e.AdmissionReviewVersions
	set := func(path string, value any) map[string]any {
		return map[string]any{"op": "add", "path": path, "value": value}
	}
	patch, err := json.Marshal([]map[string]any{
		set("/metadata/resourceVersion", meta.ResourceVersion), set("/metadata/annotations", meta.Annotations), set("/spec/conversion", conversion),
	})
	if err == nil {
		_, err = c.client.Resource(crdResource).Patch(ctx, c.name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	}
	return c.failed("patch", err)
}

func (c crd) watch(ctx context.Context) (watch.Interface, error) {
	w, err := c.client.Resource(crdResource).Watch(ctx, watchByName(c.name))
	return w, c.failed("watch", err)
}

func (c crd) failed(verb string, err error) error {
	if err == nil {
		return nil
	}
	return &requestError{verb: verb, object: crdKind + " " + c.name, cause: err}
}

// crdOf finds a converter's CRD by any version that the cluster serves, since one may be retired or not yet installed.
func (r *registrar) crdOf(ctx context.Context, converter *Converter) (_ crd, err error) {
	versions := converter.Versions()
	if i := slices.IndexFunc(versions, func(v string) bool { return r.kinds.resources[converter.Kind.WithVersion(v)] != "" }); i >= 0 {
		versions = versions[i:]
	}
	for _, version := range versions {
		var resource string
		if resource, err = r.kinds.find(ctx, converter.Kind.WithVersion(version)); err == nil {
			return crd{r.opts.Dynamic, fmt.Sprintf("%s.%s", resource, converter.Kind.Group)}, nil
		}
	}
	return crd{}, err
}
