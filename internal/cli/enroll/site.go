package enroll

import (
	"context"
	"errors"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// site is one of the two clusters.
type site struct {
	where   string
	id      string
	report  func(string)
	typed   kubernetes.Interface
	dynamic dynamic.Interface
}

func newSite(r Request, config *rest.Config, where string) (s site, err error) {
	s = site{where: where, id: r.id(), report: r.Report}
	if s.typed, err = kubernetes.NewForConfig(config); err == nil {
		s.dynamic, err = dynamic.NewForConfig(config)
	}
	return s, err
}

func (s site) client(o object) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	return s.dynamic.Resource(resource).Namespace(o.GetNamespace())
}

// check refuses an object that somebody else made, and one that the server would not take.
func (s site) check(ctx context.Context, objects ...object) error {
	var errs []error
	for _, o := range objects {
		live, err := s.client(o).Get(ctx, o.GetName(), metav1.GetOptions{})
		switch {
		case err == nil && live.GetLabels()[label] != s.id:
			err = errors.New("it exists, and was not made by this command for this Target: delete it, or choose another name")
		case err == nil, apierrors.IsNotFound(err):
			_, err = s.client(o).Apply(ctx, o.GetName(), o.Unstructured, metav1.ApplyOptions{FieldManager: fieldManager, Force: true, DryRun: []string{metav1.DryRunAll}})
		case !errors.As(err, new(*apierrors.StatusError)):
			return fmt.Errorf("reading %s %s: %w", o, s.where, err)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s %s: %w", o, s.where, err))
		}
	}
	return errors.Join(errs...)
}

// rolesExist catches a misspelt role, which a binding would accept.
func (s site) rolesExist(ctx context.Context, roles []string) error {
	for _, role := range roles {
		if _, err := s.typed.RbacV1().ClusterRoles().Get(ctx, role, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return fmt.Errorf("there is no ClusterRole %q %s", role, s.where)
		}
	}
	return nil
}

func (s site) apply(ctx context.Context, objects ...object) error {
	for _, o := range objects {
		if _, err := s.client(o).Apply(ctx, o.GetName(), o.Unstructured, metav1.ApplyOptions{FieldManager: fieldManager, Force: true}); err != nil {
			return fmt.Errorf("applying %s %s: %w", o, s.where, err)
		}
		s.report(fmt.Sprintf("applied %s %s", o, s.where))
	}
	return nil
}

// pruneBindings takes back what an earlier enrollment granted.
func (s site) pruneBindings(ctx context.Context, wanted []object) error {
	for _, resource := range []string{"clusterrolebindings", "rolebindings"} {
		list, err := s.dynamic.Resource(rbacv1.SchemeGroupVersion.WithResource(resource)).List(ctx, metav1.ListOptions{LabelSelector: label + "=" + s.id})
		if err != nil {
			return fmt.Errorf("listing the account's %s %s: %w", resource, s.where, err)
		}
		for _, item := range list.Items {
			o := object{&item}
			if slices.ContainsFunc(wanted, func(w object) bool { return w.String() == o.String() }) {
				continue
			}
			if err := s.client(o).Delete(ctx, o.GetName(), *metav1.NewPreconditionDeleteOptions(string(o.GetUID()))); err != nil {
				return fmt.Errorf("deleting %s %s: %w", o, s.where, err)
			}
			s.report(fmt.Sprintf("deleted %s %s", o, s.where))
		}
	}
	return nil
}
