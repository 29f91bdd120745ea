package charts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Sweeper deletes the copies that have outlived both their definition and the last revision that had them. The garbage
// collector cannot: an ownerReference does not reach a revision in another namespace, and a backup may drop it.
type Sweeper struct {
	Client metadata.Interface
	// Namespace is the one that the process watches, or empty for all. Without the permission to list Secrets in all,
	// only System is swept.
	Namespace, System string
	// Definitions returns those of a namespace, and Revisions those that may need an archive from there.
	Definitions func(ctx context.Context, namespace string) ([]*v1alpha1.ComponentDefinition, error)
	Revisions   func(ctx context.Context, namespace, digest string) ([]*metav1.PartialObjectMetadata, error)
}

// Run sweeps now and then every hour, until ctx ends or a sweep fails.
func (s Sweeper) Run(ctx context.Context) error {
	for {
		if err := s.sweep(ctx, time.Now().Add(-copyGrace)); err != nil {
			return fmt.Errorf("deleting unused copies of charts: %w", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(copyGrace):
		}
	}
}

// sweep leaves alone what was created after a time.
func (s Sweeper) sweep(ctx context.Context, createdBy time.Time) error {
	secrets, options := s.Client.Resource(corev1.SchemeGroupVersion.WithResource("secrets")), metav1.ListOptions{LabelSelector: definitionLabel}
	list, err := secrets.Namespace(s.Namespace).List(ctx, options)
	if apierrors.IsForbidden(err) && s.Namespace == metav1.NamespaceAll {
		list, err = secrets.Namespace(s.System).List(ctx, options)
	}
	if apierrors.IsForbidden(err) {
		return nil // Elsewhere, copies go by their ownerReferences alone.
	} else if err != nil {
		return err
	}
	var errs []error
	for i := range list.Items {
		p := &list.Items[i]
		if !strings.HasPrefix(p.Name, partPrefix) || p.CreationTimestamp.After(createdBy) {
			continue
		}
		needed, err := s.needed(ctx, p)
		if err == nil && !needed {
			err = secrets.Namespace(p.Namespace).Delete(ctx, p.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(p.UID))})
		}
		if !apierrors.IsNotFound(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// needed is true for the copies of a definition that exists, which are for [Fetcher.Trim] to judge.
func (s Sweeper) needed(ctx context.Context, p part) (bool, error) {
	definitions, err := s.Definitions(ctx, p.Namespace)
	if err != nil || slices.ContainsFunc(definitions, func(d *v1alpha1.ComponentDefinition) bool { return labelOf(d.Name) == p.Labels[definitionLabel] }) {
		return true, err
	}
	revisions, err := s.Revisions(ctx, p.Namespace, p.Annotations[digestAnnotation])
	return len(revisions) > 0, err
}
