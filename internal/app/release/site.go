package release

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Owner is an Application or a binding. It has no UID, so that a restored one finds its releases.
type Owner struct{ Kind, Namespace, Name string }

// OwnerOf names an Application or a binding.
func OwnerOf(owner metav1.Object) Owner {
	kind := "Application"
	if _, ok := owner.(*v1alpha1.ApplicationBinding); ok {
		kind = "ApplicationBinding"
	}
	return Owner{kind, owner.GetNamespace(), owner.GetName()}
}

// Site is where the components of one owner run in one cluster.
type Site struct {
	Owner Owner
	// Cluster is a Target's name, or "local".
	Cluster string

	renderer render.Renderer
	// home has the owner, and destination its objects.
	home, destination cluster
	store             store
}

// cluster is an API server, as an instance may use it.
type cluster interface {
	// read returns the objects that a lookup finds, which must not be changed. A kind that is not served has none. If
	// permission is lacking, the error is a [render.Error].
	read(ctx context.Context, l render.Lookup) ([]*unstructured.Unstructured, error)
	// follow queues the owner again when an object changes, and returns its metadata or nil.
	follow(ctx context.Context, l render.Lookup) (metav1.Object, error)
	// subscribe only queues the owner again, and reports whether it will.
	subscribe(ctx context.Context, l render.Lookup) bool
	// apis is [render.Release.APIs].
	apis(ctx context.Context) ([]string, error)
	// locate says where an object is served.
	locate(ctx context.Context, l render.Lookup) (location, error)
	// client makes requests about an object's kind, in its namespace if it has one.
	client(ctx context.Context, l render.Lookup) (dynamic.ResourceInterface, error)
}

// The reasons of a [Wait] or a [render.Error].
const (
	ReasonWaitingForHook = "WaitingForHook"
	reasonHookFailed     = "HookFailed"
	reasonHookTimedOut   = "HookTimedOut"
	reasonWaitingForCRDs = "WaitingForCRDs"
	reasonCRDFailed      = "CRDFailed"

	reasonNotRestored render.Reason = "ReleaseNotRestored"
	reasonForbidden   render.Reason = "Forbidden"
	reasonConflict    render.Reason = "ObjectExists"
	reasonBadState    render.Reason = "InvalidReleaseState"
)

// Wait says why a release cannot go on yet.
type Wait struct {
	Reason, Message string
	// Failed is set if waiting alone may not help.
	Failed bool
	// Retry is when to look again, if no change that was read will say so.
	Retry time.Duration
}

// Release is a chart's instance, for the length of one reconcile.
type Release struct {
	site *Site
	*record
	// chart is empty for a release that is being removed.
	chart render.Chart
	// primary is set for a canary, of whose state only the generated values and the hooks are stored, in the primary's.
	primary *Release
}

// Runs reports whether a component is an instance of this release.
func (r *Release) Runs(c *render.Component) bool {
	return c.Request.Chart != nil && c.Request.Context.Name == r.state.Instance && c.Request.Context.Namespace == r.state.Namespace
}

// Instance is the release's name.
func (r *Release) Instance() string { return r.state.Instance }

// Client makes requests about an object's kind in the destination, in the object's namespace if it has one.
func (s *Site) Client(ctx context.Context, l render.Lookup) (dynamic.ResourceInterface, error) {
	return s.destination.client(ctx, l)
}

// Departing returns the stored releases of the site other than the given ones.
func (s *Site) Departing(ctx context.Context, rendered []*Release) (departing []*Release, err error) {
	secrets, err := s.store.stored(ctx, s.Owner)
	if err != nil {
		return nil, err
	}
	kept := map[string]bool{}
	for _, r := range rendered {
		kept[r.name] = true
	}
	for _, secret := range secrets {
		if kept[secret.Name] || secret.Annotations[clusterAnnotation] != s.Cluster {
			continue
		}
		record, err := decode(secret)
		if err != nil {
			return nil, err
		}
		departing = append(departing, &Release{site: s, record: record})
	}
	return departing, nil
}

// Clusters names those in which the owner has releases, whichever is the site's.
func (s *Site) Clusters(ctx context.Context) (names []string, err error) {
	secrets, err := s.store.stored(ctx, s.Owner)
	for _, secret := range secrets {
		names = append(names, secret.Annotations[clusterAnnotation])
	}
	return names, err
}

// Forget deletes the owner's releases in every cluster, and runs no hook.
func (s *Site) Forget(ctx context.Context) error {
	secrets, err := s.store.stored(ctx, s.Owner)
	for _, secret := range secrets {
		err = errors.Join(err, s.forget(ctx, secret.Name, secret.ResourceVersion))
	}
	return err
}

// get returns one object, or nil.
func get(ctx context.Context, c cluster, l render.Lookup) (*unstructured.Unstructured, error) {
	found, err := c.read(ctx, l)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// within says of which component an error is, and keeps its reason.
func within(component string, err error) error {
	if fault, ok := errors.AsType[*render.Error](err); ok {
		return render.Errorf(fault.Reason, "component %q: %s", component, fault.Message)
	}
	return fmt.Errorf("component %q: %w", component, err)
}
