package uninstall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/trimtab-dev/trimtab/internal/cli/dependents"
	"github.com/trimtab-dev/trimtab/internal/process/policyreport"
)

// StandInAnnotation on one of the Deployments names a host that runs its program in place of pods, and stops it when the
// Deployment is deleted.
const StandInAnnotation = "localcluster.trimtab.dev/runs-on"

const (
	componentLabel = "trimtab.dev/component"
	// ownLeases leaves out those of other programs that are built on Trimtab.
	ownLeases = componentLabel + "=" + string(policyreport.Controller)
)

var (
	podKind   = kindOf("v1", "Pod", true)
	leaseKind = kindOf("coordination.k8s.io/v1", "Lease", true)
)

// alive returns the unexpired Leases of the bundled processes, in any namespace. A controller keeps one for leader
// election until it has drained. Each replica of either keeps one for pod metadata, even without leader election.
func (u *Uninstaller) alive(ctx context.Context) ([]coordinationv1.Lease, error) {
	members, err := u.leases.Fresh(ctx, ownLeases+",trimtab.dev/lease=member")
	if err != nil {
		return nil, err
	}
	replicas, err := u.leases.Fresh(ctx, policyreport.ProcessLabel)
	return append(members, replicas...), err
}

// hostOf is the pod's name, for a process in one.
func hostOf(lease *coordinationv1.Lease) string {
	holder := ptr.Deref(lease.Spec.HolderIdentity, "")
	if i := strings.LastIndex(holder, "_"); i >= 0 && lease.Labels[componentLabel] != "" {
		return holder[:i]
	}
	return holder
}

func stillRuns(lease *coordinationv1.Lease) string {
	return fmt.Sprintf("%s%s still runs on %s, and holds the Lease %s/%s: stop it",
		lease.Labels[componentLabel], lease.Labels[policyreport.ProcessLabel], hostOf(lease), lease.Namespace, lease.Name)
}

// outsiders names the processes that deleting the Deployments would not stop. A killed process's Lease looks like a live
// one's, so it waits for each to be renewed, released or expired.
func (u *Uninstaller) outsiders(ctx context.Context) (problems []string, err error) {
	inside, err := u.insiders(ctx)
	if err != nil {
		return nil, err
	}
	first := map[types.UID]string{}
	var failure error
	err = u.await(ctx, func() (undecided []string, err error) {
		var leases []coordinationv1.Lease
		leases, failure = u.alive(ctx)
		for i := range leases {
			lease := &leases[i]
			if lease.Namespace == u.Namespace && slices.Contains(inside, hostOf(lease)) {
				continue
			}
			if len(first) == 0 {
				u.Progress("Waiting to see whether the holder of the Lease %s/%s still runs...", lease.Namespace, lease.Name)
			}
			if version, seen := first[lease.UID]; !seen {
				first[lease.UID] = lease.ResourceVersion
			} else if version != lease.ResourceVersion {
				problems = append(problems, stillRuns(lease)+", since it is not a pod of the Deployments in "+u.Namespace)
			}
			undecided = append(undecided, stillRuns(lease))
		}
		if len(problems) > 0 {
			return nil, nil
		}
		return undecided, failure
	})
	if err != nil && failure == nil && ctx.Err() == nil {
		// A Lease that outlasts the wait is a refusal like the others.
		return strings.Split(err.Error(), "\n"), nil
	}
	return problems, err
}

// insiders returns the hosts whose processes end with the Deployments, or are already ending.
func (u *Uninstaller) insiders(ctx context.Context) (hosts []string, err error) {
	pods, err := u.cluster.Metadata.Resource(podKind.Resource).Namespace(u.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the pods in %s: %w", u.Namespace, err)
	}
	for _, deployment := range u.installed(running) {
		if host := deployment.Annotations[StandInAnnotation]; host != "" {
			hosts = append(hosts, host)
		}
	}
	for _, pod := range pods.Items {
		// A ReplicaSet is named after its Deployment and its template's hash.
		controller := metav1.GetControllerOf(&pod)
		if pod.DeletionTimestamp != nil || controller != nil && slices.ContainsFunc(u.installed(running), func(deployment dependents.Object) bool {
			return controller.Name == deployment.Name+"-"+pod.Labels["pod-template-hash"]
		}) {
			hosts = append(hosts, pod.Name)
		}
	}
	return hosts, nil
}

// stop returns once no process runs, and nothing of theirs is registered.
func (u *Uninstaller) stop(ctx context.Context) error {
	deployments := u.installed(running)
	// A Deployment then stays until its pods have gone, which covers one that has yet to take a Lease.
	if err := u.removeAll(ctx, deployments, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}); err != nil {
		return err
	}
	err := u.await(ctx, func() ([]string, error) {
		pending, err := u.stillRunning(ctx)
		for i := 0; err == nil && i < len(deployments); i++ {
			var live *dependents.Object
			if live, err = u.get(ctx, deployments[i]); live != nil {
				pending = append(pending, fmt.Sprintf("%s has not gone: see 'kubectl get deployments,pods -n %s'", live.Ref(), u.Namespace))
			}
		}
		return pending, err
	})
	if err != nil {
		return err
	}
	// Until now the webhook would have made these again, so they go by name.
	if err := u.removeAll(ctx, u.registration(), metav1.DeleteOptions{}); err != nil {
		return err
	}
	return u.deleteLeases(ctx, nil)
}

func (u *Uninstaller) deleteLeases(ctx context.Context, dryRun []string) error {
	for _, selector := range []string{ownLeases, policyreport.ProcessLabel} {
		leases := u.cluster.Metadata.Resource(leaseKind.Resource).Namespace(u.Namespace)
		if err := leases.DeleteCollection(ctx, metav1.DeleteOptions{DryRun: dryRun}, metav1.ListOptions{LabelSelector: selector}); err != nil {
			return fmt.Errorf("cannot delete the Leases in %s: %w", u.Namespace, err)
		}
	}
	return nil
}

func (u *Uninstaller) stillRunning(ctx context.Context) (found []string, err error) {
	leases, err := u.alive(ctx)
	for i := range leases {
		found = append(found, stillRuns(&leases[i]))
	}
	return found, err
}

// stopped fails if a process has started again, as when a GitOps tool puts the Deployments back.
func (u *Uninstaller) stopped(ctx context.Context) error {
	found, err := u.stillRunning(ctx)
	if err != nil {
		return err
	}
	return joined(found)
}
