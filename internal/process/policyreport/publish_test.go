package policyreport

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

func TestAReplicaRenewsRestoresAndWithdrawsItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset()
		leases := client.CoordinationV1().Leases("system")
		requests := func(when string, want ...string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for _, action := range client.Actions() {
				got = append(got, action.GetVerb())
			}
			client.ClearActions()
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("requests %s (-want +got):\n%s", when, diff)
			}
		}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		changed := make(chan struct{})
		go Publish(ctx, leases, Webhook, func() string { return "v" }, changed)
		requests("at the start", "create", "list")
		changed <- struct{}{}
		requests("when the version is the same")
		time.Sleep(3 * renewEvery)
		requests("when idle", "update", "update", "update")

		list, err := leases.List(ctx, metav1.ListOptions{})
		if err != nil || len(list.Items) != 1 {
			t.Fatalf("got %v and %v, want one Lease", list, err)
		}
		if err := leases.Delete(ctx, list.Items[0].Name, metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
		client.ClearActions()
		time.Sleep(renewEvery + firstRetry)
		requests("after the Lease was deleted", "update", "create")
		stop()
		requests("at the end", "delete")
	})
}
