package localcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
)

const fieldManager = "trimtab-localcluster"

var (
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	crdResource   = schema.GroupVersionResource{Group: crdKind.Group, Version: "v1", Resource: "customresourcedefinitions"}
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
)

// Apply applies YAML streams on the server side, as the administrator, taking
// over fields that others manage. Nothing is applied unless all of them parse.
//
// CustomResourceDefinitions go first, and are established and discoverable
// before anything else is applied. Namespaces follow, then the rest in order.
// A namespaced object that names no namespace goes to "default".
func (c *Cluster) Apply(ctx context.Context, manifests ...[]byte) error {
	objects, err := parseManifests(manifests)
	if err != nil {
		return err
	}
	a, err := newApplier(c.Config())
	if err != nil {
		return err
	}
	var crds, namespaces, others []*unstructured.Unstructured
	for _, obj := range objects {
		switch obj.GroupVersionKind().GroupKind() {
		case crdKind:
			crds = append(crds, obj)
		case namespaceKind:
			namespaces = append(namespaces, obj)
		default:
			others = append(others, obj)
		}
	}

	before := a.mapper
	if err := a.apply(ctx, crds); err != nil {
		return err
	}
	newKinds := false
	for _, crd := range crds {
		def, err := c.awaitCRD(ctx, a, crd.GetName())
		if err != nil {
			return err
		}
		newKinds = newKinds || def.servedBy(before) != nil
	}
	if newKinds {
		if err := c.refreshManager(ctx); err != nil {
			return err
		}
	}
	return a.apply(ctx, slices.Concat(namespaces, others))
}

type applier struct {
	client    dynamic.Interface
	discovery discovery.DiscoveryInterface
	mapper    meta.RESTMapper
}

func newApplier(cfg *rest.Config) (a *applier, err error) {
	cfg.WarningHandler = rest.NoWarnings{}
	a = &applier{}
	if a.client, err = dynamic.NewForConfig(cfg); err != nil {
		return nil, err
	}
	if a.discovery, err = discovery.NewDiscoveryClientForConfig(cfg); err != nil {
		return nil, err
	}
	return a, a.discover()
}

func (a *applier) discover() error {
	groups, err := restmapper.GetAPIGroupResources(a.discovery)
	if err != nil {
		return fmt.Errorf("discovering the cluster's kinds: %w", err)
	}
	a.mapper = restmapper.NewDiscoveryRESTMapper(groups)
	return nil
}

func (a *applier) apply(ctx context.Context, objects []*unstructured.Unstructured) error {
	for _, obj := range objects {
		if err := a.applyOne(ctx, obj); err != nil {
			return fmt.Errorf("applying %s %s: %w", obj.GetKind(), obj.GetName(), err)
		}
	}
	return nil
}

func (a *applier) applyOne(ctx context.Context, obj *unstructured.Unstructured) error {
	gvk := obj.GroupVersionKind()
	mapping, err := a.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return err
	}
	namespace := ""
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		namespace = cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault)
	}
	obj.SetNamespace(namespace)
	_, err = a.client.Resource(mapping.Resource).Namespace(namespace).
		Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
	return err
}

// A definition is the part of a CustomResourceDefinition that says what it serves.
type definition struct {
	Spec struct {
		Group string `json:"group"`
		Names struct {
			Kind string `json:"kind"`
		} `json:"names"`
		Versions []struct {
			Name   string `json:"name"`
			Served bool   `json:"served"`
		} `json:"versions"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (d *definition) servedBy(mapper meta.RESTMapper) error {
	for _, version := range d.Spec.Versions {
		if !version.Served {
			continue
		}
		if _, err := mapper.RESTMapping(schema.GroupKind{Group: d.Spec.Group, Kind: d.Spec.Names.Kind}, version.Name); err != nil {
			return err
		}
	}
	return nil
}

// awaitCRD waits until a definition is established and a's mapper knows its kind.
func (c *Cluster) awaitCRD(ctx context.Context, a *applier, name string) (*definition, error) {
	var def definition
	var refusal error
	err := c.await(ctx, "CustomResourceDefinition "+name, func(ctx context.Context) error {
		live, err := a.client.Resource(crdResource).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &def); err != nil {
			return err
		}
		if names := meta.FindStatusCondition(def.Status.Conditions, "NamesAccepted"); names != nil && names.Status == metav1.ConditionFalse {
			refusal = fmt.Errorf("the names of CustomResourceDefinition %s were refused: %s", name, names.Message)
			return nil
		}
		if !meta.IsStatusConditionTrue(def.Status.Conditions, "Established") {
			return errors.New("not established")
		}
		if def.servedBy(a.mapper) == nil {
			return nil
		}
		if err := a.discover(); err != nil {
			return err
		}
		return def.servedBy(a.mapper)
	})
	return &def, cmp.Or(err, refusal)
}
