package podmeta_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/podmeta"
)

func TestWaitNeedsEveryProcessAndTheRightVersion(t *testing.T) {
	r := install(t)
	r.podmeta(1, "trimtab-controller has no live replica; trimtab-webhook has no live replica", "wait", "--timeout=200ms")
	controller := r.controller()
	r.wait("--require=controller")
	r.podmeta(1, "trimtab-webhook has no live replica", "wait", "--timeout=0")
	webhook := r.webhook()
	shipped := r.podmeta(0, "", "version")
	r.wait(shipped)

	file := filepath.Join(t.TempDir(), "policy.yaml")
	r.check(os.WriteFile(file, []byte("preset: yunikorn\nincludeNamespaces: ["+r.namespace+"]\n"), 0o600))
	r.podmeta(1, "applies "+shipped, "wait", "-f", file, "--timeout=0")
	r.setPolicy(keys{"preset": "yunikorn"})
	r.wait("-f", file)
	version := `version="` + r.podmeta(0, "", "version", "-f", file) + `"`
	for _, p := range []*process{controller, webhook} {
		r.same("the gauge of the version", 1.0, p.metric("trimtab_podmeta_policy_info", version))
	}

	webhook.stop()
	r.podmeta(1, "trimtab-webhook has no live replica", "wait", "--timeout=0")
}

func TestWaitCountsAReplicaThatIsStillStarting(t *testing.T) {
	r := install(t)
	r.webhook()
	r.check(r.client.RbacV1().ClusterRoleBindings().Delete(t.Context(), "trimtab-podmeta-backfill", metav1.DeleteOptions{}))
	clustertest.Eventually(t, "the authorizer to learn of it", func() error {
		review := must(r.client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + system + ":trimtab-controller",
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "watch", Resource: "pods"},
			},
		}, metav1.CreateOptions{}))(t)
		if review.Status.Allowed {
			return errors.New(review.Status.Reason)
		}
		return nil
	})
	held := r.start("trimtab-controller", podmeta.Controller)
	held.awaitLog("Waiting for cache sync")
	held.await(1, "trimtab_api_requests_total", `controller="podmeta"`, `code="201"`)
	r.podmeta(1, "has yet to report", "wait", "--require=webhook", "--timeout=0")
	install(t).wait()
}

func TestWaitCountsAPodThatHasNoLease(t *testing.T) {
	r := install(t)
	r.controller()
	r.wait("--require=controller")
	pod := newPod("silent", nil, nil)
	pod.Spec.ServiceAccountName = "trimtab-controller"
	pod.Spec.Containers[0].SecurityContext = restricted
	pods := r.client.CoreV1().Pods(system)
	must(pods.Create(t.Context(), pod, metav1.CreateOptions{}))(t)
	r.podmeta(1, "trimtab-controller on silent has yet to report", "wait", "--require=controller", "--timeout=0")
	r.check(pods.Delete(t.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
	r.wait("--require=controller")
}

func TestADeadReplicaIsOutwaitedAndItsLeaseRemoved(t *testing.T) {
	r := install(t)
	leases := r.client.CoordinationV1().Leases(system)
	leave := func(name string, seconds int32, labels keys) {
		must(leases.Create(t.Context(), &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: keys{"trimtab.dev/podmeta-version": "0123456789abcdef"}},
			Spec:       coordinationv1.LeaseSpec{LeaseDurationSeconds: &seconds},
		}, metav1.CreateOptions{}))(t)
	}
	replica := keys{"trimtab.dev/podmeta-replica": "trimtab-webhook"}
	r.controller()
	leave("unrelated", 1, nil)
	leave("dead", 2, replica)
	r.podmeta(0, "(1)", "wait", "--require=controller")

	leave("behind", 3600, replica)
	r.podmeta(1, "on behind applies 0123456789abcdef", "wait", "--timeout=0")
	r.webhook()
	clustertest.Eventually(t, "the dead replica's Lease to go", func() error {
		all := must(leases.List(t.Context(), metav1.ListOptions{}))(t).Items
		if slices.ContainsFunc(all, func(l coordinationv1.Lease) bool { return l.Name == "dead" }) {
			return fmt.Errorf("it is one of %d", len(all))
		}
		return nil
	})
	for _, kept := range []string{"unrelated", "behind"} {
		r.check(leases.Delete(t.Context(), kept, metav1.DeleteOptions{}))
	}
}
