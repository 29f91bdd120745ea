package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/kubeconfig"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// instance is an Application or a binding, as it would be once the files are applied.
type instance struct {
	owner      reconciler.Object
	controller string
	delivery   *v1alpha1.Delivery
	// content is nil if the owner is to run nothing.
	content   *revision.Content
	successor *plan.Successor
	placement string
	suspended bool
	// serviceAccount is in the owner's namespace.
	serviceAccount string
}

func (in *instance) finishedJobs(cluster string) []v1alpha1.FinishedJob {
	for _, c := range in.delivery.Clusters {
		if c.Name == cluster {
			return c.FinishedJobs
		}
	}
	return nil
}

// changesOf returns what would happen to the objects of an Application or a binding. If it would not render, it is
// refused itself.
func (r *run) changesOf(ctx context.Context, owner *unstructured.Unstructured) ([]Change, error) {
	changes, err := r.planInstance(ctx, owner)
	if errors.As(err, new(*render.Error)) || errors.As(err, new(*revision.Error)) {
		changes, err = []Change{changeTo(owner, Refused, err.Error())}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", describe(owner), err)
	}
	for i := range changes {
		changes[i].Owner = describe(owner)
	}
	return changes, nil
}

func (r *run) planInstance(ctx context.Context, owner *unstructured.Unstructured) (changes []Change, err error) {
	load := r.application
	if owner.GetKind() == bindingKind {
		load = r.binding
	}
	in, err := load(ctx, owner)
	if err != nil {
		return nil, err
	}
	clusters, err := r.clustersOf(ctx, in)
	if err != nil {
		return nil, err
	}
	for _, c := range clusters {
		some, err := r.changesIn(ctx, in, c)
		if err != nil {
			return nil, err
		}
		changes = append(changes, some...)
	}
	held, err := r.heldBy(ctx, in)
	for i := range changes {
		if c := &changes[i]; held != "" && c.Action != Refused {
			c.Message = strings.TrimSuffix(held+"; "+c.Message, "; ")
		}
	}
	return changes, err
}

// heldBy says what keeps all of an instance's changes from being made at once, or nothing.
func (r *run) heldBy(ctx context.Context, in *instance) (string, error) {
	if in.suspended {
		return "once it is resumed", nil
	}
	if back := in.delivery.RolledBack; back != nil && in.content != nil {
		if rejected, err := r.revisions.Load(ctx, in.owner.GetNamespace(), back.Candidate.Name); err == nil && sameJSON(rejected, *in.content) {
			return "only on a retry, since this revision was rolled back", nil
		}
	}
	rollouts, err := r.trimtab.ApplicationDeployments(in.owner.GetNamespace()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, d := range rollouts.Items {
		if d.Status.OwnerUID != "" && d.Status.OwnerUID == in.owner.GetUID() {
			return "as ApplicationDeployment " + d.Name + " rolls it out", nil
		}
	}
	return "", nil
}

// cluster is one that an instance goes to, or has to leave.
type cluster struct {
	name, version string
	config        *rest.Config
	picked        bool
	// account is the ServiceAccount that writes there, as NAMESPACE/NAME, and asAccount impersonates it. Both may be unset.
	account   string
	asAccount *rest.Config
}

// clusterID tells clusters apart, since Targets of different namespaces can have one name.
type clusterID struct{ name, host string }

func (c cluster) id() clusterID { return clusterID{c.name, c.config.Host} }

// remoteName is empty for the cluster that is connected to.
func (c cluster) remoteName() string {
	if c.name == v1alpha1.LocalCluster {
		return ""
	}
	return c.name
}

func (r *run) clustersOf(ctx context.Context, in *instance) ([]cluster, error) {
	picked := []string{v1alpha1.LocalCluster}
	if in.placement != "" {
		placement, err := r.trimtab.Placements(in.owner.GetNamespace()).Get(ctx, in.placement, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if err != nil || len(placement.Status.Targets) == 0 {
			return nil, render.Errorf("NotPlaced", "Placement %s does not exist or has picked no Target: apply it first", in.placement)
		}
		picked = placement.Status.Targets
	}
	names := slices.Concat(picked, children.ClustersOf(in.owner), []string{v1alpha1.LocalCluster})
	slices.Sort(names)
	var clusters []cluster
	for _, name := range slices.Compact(names) {
		c, err := r.connect(ctx, in.owner.GetNamespace(), name)
		if err != nil {
			return nil, fmt.Errorf("cluster %s: %w", name, err)
		}
		c.picked = slices.Contains(picked, name)
		hasObjects := c.picked && in.content != nil && len(in.content.Spec.Components) > 0 ||
			slices.ContainsFunc(in.delivery.Clusters, func(d v1alpha1.ClusterDelivery) bool { return d.Name == name && len(d.Components) > 0 })
		if name == v1alpha1.LocalCluster && hasObjects {
			if err := r.actAs(ctx, in, &c); err != nil {
				return nil, err
			}
		}
		clusters = append(clusters, c)
	}
	return clusters, nil
}

// connect uses a Target's own credentials, as the controller does.
func (r *run) connect(ctx context.Context, namespace, name string) (cluster, error) {
	c := cluster{name: name, config: r.Config}
	if name != v1alpha1.LocalCluster {
		target, err := r.trimtab.Targets(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return c, err
		}
		secret, err := r.kube.CoreV1().Secrets(namespace).Get(ctx, target.Spec.KubeconfigSecretRef.Name, metav1.GetOptions{})
		if err != nil {
			return c, err
		}
		data, err := targets.KubeconfigIn(secret, target)
		if err != nil {
			return c, err
		}
		if c.config, err = kubeconfig.Read(ctx, data); err != nil {
			return c, err
		}
		c.config.BearerToken = strings.TrimSpace(c.config.BearerToken)
		c.config.WarningHandler = r.warn
		c.config.QPS, c.config.Timeout, c.version = r.Config.QPS, r.Config.Timeout, target.Status.Version
	}
	client, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return c, err
	}
	version, err := client.ServerVersion()
	if err != nil {
		return c, err
	}
	c.version = cmp.Or(c.version, version.GitVersion)
	return c, nil
}
