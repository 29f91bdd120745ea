package uninstall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/config"
	"github.com/trimtab-dev/trimtab/internal/cli/dependents"
	"github.com/trimtab-dev/trimtab/internal/process/guard"
	"github.com/trimtab-dev/trimtab/internal/process/policyreport"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

const (
	nameLabel = "app.kubernetes.io/name"
	// revisionsCRD stays with its objects, so that pins survive a reinstall.
	revisionsCRD = "storedrevisions.trimtab.dev"
)

var (
	group      = v1alpha1.SchemeGroupVersion.Group
	crdKind    = kindOf("apiextensions.k8s.io/v1", "CustomResourceDefinition", false)
	secretKind = kindOf("v1", "Secret", true)
)

func kindOf(apiVersion, kind string, namespaced bool) dependents.Kind {
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, kind))
	return dependents.Kind{Resource: resource, Name: kind, Namespaced: namespaced}
}

// role is when a part goes.
type role int

const (
	// running is the Deployments, and registering what their processes have made.
	running role = iota
	registering
	// supporting stays until the processes have gone, which need their permissions to give up their Leases.
	supporting
	defining
)

// part is one object of the installation.
type part struct {
	dependents.Object
	role role
	// defines is a CRD's kind.
	defines dependents.Kind
}

// registration names what the webhook makes for itself.
func (u *Uninstaller) registration() []dependents.Object {
	const component = string(policyreport.Webhook)
	name := component + "." + u.Namespace
	return []dependents.Object{
		admissionObject("MutatingWebhookConfiguration", "0-"+name),
		admissionObject("MutatingWebhookConfiguration", name),
		admissionObject("ValidatingWebhookConfiguration", name),
		{Kind: secretKind, ObjectMeta: metav1.ObjectMeta{Namespace: u.Namespace, Name: component + "-certs"}},
	}
}

// guards names the admission policies with which the controller protects the CRDs.
func guards() (made []dependents.Object) {
	for _, name := range guard.Names() {
		made = append(made, admissionObject("ValidatingAdmissionPolicyBinding", name), admissionObject("ValidatingAdmissionPolicy", name))
	}
	return made
}

func admissionObject(kind, name string) dependents.Object {
	return dependents.Object{Kind: kindOf("admissionregistration.k8s.io/v1", kind, false), ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// findInstallation goes by the names in config/. Users put Trimtab's label on objects of their own, such as an Ingress.
func (u *Uninstaller) findInstallation(ctx context.Context, p *Plan) error {
	files, err := config.Required()
	if err != nil {
		return err
	}
	u.parts = nil
	for _, file := range files {
		documents, err := manifest.Parse(file.Name, file.Data)
		for i := 0; err == nil && i < len(documents); i++ {
			if obj := documents[i].Unstructured(); obj.GetKind() != "Namespace" && obj.GetName() != revisionsCRD {
				err = u.findShipped(ctx, p, obj)
			}
		}
		if err != nil {
			return err
		}
	}
	for _, o := range append(u.registration(), guards()...) {
		if live, err := u.get(ctx, o); err != nil {
			return err
		} else if live != nil {
			u.parts = append(u.parts, part{Object: *live, role: registering})
		}
	}
	unknown, problems := u.cluster.Find(ctx, []dependents.Kind{crdKind}, func(crd dependents.Object) bool {
		_, itsGroup, _ := strings.Cut(crd.Name, ".")
		return itsGroup == group && crd.Name != revisionsCRD && !slices.ContainsFunc(u.parts, func(known part) bool { return known.UID == crd.UID })
	})
	for _, crd := range unknown {
		problems = append(problems, fmt.Sprintf("the CRD %s is of another release: use that release's trimtab", crd.Name))
	}
	p.Problems = append(p.Problems, problems...)
	return nil
}

func (u *Uninstaller) findShipped(ctx context.Context, p *Plan, shipped *unstructured.Unstructured) error {
	o := dependents.Object{Kind: kindOf(shipped.GetAPIVersion(), shipped.GetKind(), shipped.GetNamespace() != "")}
	if o.Name = shipped.GetName(); o.Kind.Namespaced {
		o.Namespace = u.Namespace
	}
	live, err := u.dynamic.Resource(o.Kind.Resource).Namespace(o.Namespace).Get(ctx, o.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading %s: %w", o.Ref(), err)
	}
	found := part{Object: objectOf(o.Kind, live), role: supporting}
	switch {
	case o.Kind == crdKind:
		name, _, _ := unstructured.NestedString(live.Object, "spec", "names", "kind")
		plural, _, _ := strings.Cut(o.Name, ".")
		found.role, found.defines = defining, dependents.Kind{Resource: v1alpha1.SchemeGroupVersion.WithResource(plural), Name: name, Namespaced: true}
		p.Identity = append(p.Identity, string(live.GetUID()))
	case live.GetLabels()[nameLabel] != shipped.GetLabels()[nameLabel]:
		p.Warnings = append(p.Warnings, fmt.Sprintf("%s stays: it lacks the label %s=%s", o.Ref(), nameLabel, shipped.GetLabels()[nameLabel]))
		return nil
	case o.Kind.Name == "ConfigMap" && hasSettings(live):
		p.Warnings = append(p.Warnings, fmt.Sprintf("%s stays: it holds your settings", o.Ref()))
		return nil
	case o.Kind.Name == "Deployment":
		found.role = running
	}
	u.parts = append(u.parts, found)
	return nil
}

func hasSettings(configMap *unstructured.Unstructured) bool {
	data, _, _ := unstructured.NestedStringMap(configMap.Object, "data")
	delete(data, "_example")
	return len(data) > 0 || configMap.Object["binaryData"] != nil
}

func objectOf(kind dependents.Kind, obj *unstructured.Unstructured) dependents.Object {
	return dependents.Object{Kind: kind, ObjectMeta: metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion(),
		Labels: obj.GetLabels(), Annotations: obj.GetAnnotations(), Finalizers: obj.GetFinalizers(), DeletionTimestamp: obj.GetDeletionTimestamp(),
	}}
}

// installed returns the parts that have one of the roles, or with none given all.
func (u *Uninstaller) installed(roles ...role) (objs []dependents.Object) {
	for _, p := range u.parts {
		if len(roles) == 0 || slices.Contains(roles, p.role) {
			objs = append(objs, p.Object)
		}
	}
	return objs
}

// get returns nil for an object that is absent, or is another than the one whose UID o has.
func (u *Uninstaller) get(ctx context.Context, o dependents.Object) (*dependents.Object, error) {
	live, err := u.cluster.Metadata.Resource(o.Kind.Resource).Namespace(o.Namespace).Get(ctx, o.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && live.UID != cmp.Or(o.UID, live.UID):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", o.Ref(), err)
	}
	return &dependents.Object{Kind: o.Kind, ObjectMeta: live.ObjectMeta}, nil
}

// remove takes an object that has gone, or does not meet the preconditions, for no failure.
func (u *Uninstaller) remove(ctx context.Context, o dependents.Object, options metav1.DeleteOptions) (removed bool, err error) {
	if options.Preconditions == nil && o.UID != "" {
		options.Preconditions = metav1.NewUIDPreconditions(string(o.UID))
	}
	err = u.cluster.Metadata.Resource(o.Kind.Resource).Namespace(o.Namespace).Delete(ctx, o.Name, options)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return false, fmt.Errorf("cannot delete %s: %w", o.Ref(), err)
	}
	return err == nil, nil
}

func (u *Uninstaller) removeAll(ctx context.Context, objs []dependents.Object, options metav1.DeleteOptions) error {
	return each(objs, func(o dependents.Object) error {
		_, err := u.remove(ctx, o, options)
		return err
	})
}

// rehearse tries every write but those of a sweep.
func (u *Uninstaller) rehearse(ctx context.Context, owners []owner) []string {
	dryRun := []string{metav1.DryRunAll}
	problems := slices.Concat(
		attempt(slices.Concat(u.installed(), objectsOf(owners)), func(o dependents.Object) error {
			options := metav1.DeleteOptions{DryRun: dryRun}
			if o.Kind == crdKind {
				// The guard knows this dry run by its precondition, and lets it through.
				options.Preconditions = &metav1.Preconditions{ResourceVersion: &o.ResourceVersion}
			}
			_, err := u.remove(ctx, o, options)
			return err
		}),
		attempt(objectsOf(owners), func(o dependents.Object) error { return u.dropFinalizers(ctx, o, dryRun) }))
	_, unclosed := u.closeKinds(ctx, dryRun)
	if err := errors.Join(unclosed, u.deleteLeases(ctx, dryRun)); err != nil {
		problems = append(problems, strings.Split(err.Error(), "\n")...)
	}
	return problems
}

func (u *Uninstaller) deleteSupporting(ctx context.Context) error {
	parts := u.installed(supporting)
	if err := u.removeAll(ctx, parts, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return u.await(ctx, func() ([]string, error) { return u.remaining(ctx, parts) })
}

// deleteCRDs lifts the guards, which have protected the CRDs through any interruption until now.
func (u *Uninstaller) deleteCRDs(ctx context.Context) error {
	if err := u.removeAll(ctx, guards(), metav1.DeleteOptions{}); err != nil {
		return err
	}
	// The API server goes on enforcing a deleted policy for about a second.
	err := u.await(ctx, func() ([]string, error) {
		for _, crd := range u.installed(defining) {
			if _, err := u.remove(ctx, crd, metav1.DeleteOptions{}); guard.Refused(err) {
				return []string{err.Error()}, nil
			} else if err != nil {
				return nil, err
			}
		}
		return nil, nil
	})
	if err != nil {
		return err
	}
	return u.await(ctx, func() ([]string, error) { return u.remaining(ctx, u.installed(defining)) })
}

func (u *Uninstaller) remaining(ctx context.Context, deleted []dependents.Object) (pending []string, err error) {
	for _, o := range deleted {
		if live, err := u.get(ctx, o); err != nil {
			return nil, err
		} else if live != nil {
			pending = append(pending, lingering(*live))
		}
	}
	return pending, nil
}
