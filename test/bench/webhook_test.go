package bench

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
)

// admission is one way for pods to be admitted.
type admission struct {
	contender
	// complete pods have their annotation already, and filled ones are to get it.
	complete, filled bool
	took             []time.Duration
}

const filledKey, filledValue = "yunikorn.apache.org/app-id", "shop"

// BenchmarkWebhook creates pods one after another on one control plane, through each of four webhooks in turn: one that
// does nothing, one that sends a fixed patch, and the pod-metadata webhook with and without an annotation to fill in.
func BenchmarkWebhook(b *testing.B) {
	const turns, perTurn = 4, 400
	newPod := pods(b)
	b.Run("in-turn", func(b *testing.B) {
		on := newCluster(b)
		check(b, on.Apply(b.Context(), []byte(
			"{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: config-podmeta}, data: {mode: enforce}}")))
		all := []*admission{
			{contender: bare("no-op")},
			{contender: contender{"fixed-patch", "bare", true}, filled: true},
			{contender: contender{"trimtab-complete", "trimtab", false}, complete: true},
			{contender: trimtab, filled: true},
		}
		made := 0
		next := func() *corev1.Pod {
			made++
			return newPod(probe.Name(made))
		}
		for range turns {
			for _, a := range all {
				a.turn(b, on, next, perTurn)
			}
			// No webhook always has the fullest server.
			all = append(all[1:], all[0])
		}
		for _, a := range all {
			slices.Sort(a.took)
			for _, percent := range []int{50, 99} {
				b.ReportMetric(float64(a.took[len(a.took)*percent/100]), fmt.Sprintf("%s-p%d-ns", a.name, percent))
			}
		}
		b.ReportMetric(0, "ns/op")
	})
}

// turn starts the webhook, times n pods after a few that warm it up, and removes it.
func (a *admission) turn(b *testing.B, on *cluster, next func() *corev1.Pod, n int) {
	const warmUp = 30
	p, client := a.start(b, on, probe.Webhook), on.client.CoreV1().Pods(probe.Namespace)
	clustertest.Eventually(b, "the webhook to be called", func() error {
		got, err := client.Create(b.Context(), next(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && got.Annotations[filledKey] == "" && p.read().Reconciles == 0 {
			return errors.New("the pod has passed it by")
		}
		return err
	})
	for i := range warmUp + n {
		pod := next()
		if a.complete {
			pod.Annotations[filledKey] = filledValue
		}
		began := time.Now()
		got, err := client.Create(b.Context(), pod, metav1.CreateOptions{})
		if i >= warmUp {
			a.took = append(a.took, time.Since(began))
		}
		if check(b, err); a.filled {
			pod.Annotations[filledKey] = filledValue
		}
		if diff := cmp.Diff(pod.Annotations, got.Annotations) + cmp.Diff(pod.Labels, got.Labels); diff != "" {
			b.Fatalf("%s (-want +got):\n%s", a.name, diff)
		}
	}
	p.stop()
	check(b, on.client.AdmissionregistrationV1().MutatingWebhookConfigurations().DeleteCollection(b.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}
