package policyreport

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"strings"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"knative.dev/pkg/logging"
)

const (
	firstRetry      = 250 * time.Millisecond
	withdrawTimeout = 2 * time.Second
)

// Publish keeps this replica's Lease until ctx ends, and then deletes it. It asks for the version at each renewal and
// each signal on changed. An empty version means that the replica applies no policy yet.
func Publish(ctx context.Context, leases coordinationclient.LeaseInterface, process Process, version func() string, changed <-chan struct{}) {
	hostname, _ := os.Hostname()
	p := &publisher{
		leases: leases, process: process, holder: cmp.Or(os.Getenv("POD_NAME"), hostname),
		name: "podmeta-" + string(process) + "-" + strings.ToLower(rand.Text()[:10]),
	}
	defer p.withdraw(ctx)
	due := time.NewTimer(0)
	defer due.Stop()
	var retry time.Duration
	for {
		select {
		case <-ctx.Done():
			return
		case <-due.C:
		case <-changed:
			if p.stored != nil && p.stored.Annotations[versionAnnotation] == version() {
				continue
			}
		}
		err := p.renew(ctx, version())
		if err == nil {
			retry = 0
			due.Reset(renewEvery)
			continue
		}
		// The first failure is no news: the process may still be creating its namespace.
		if retry == firstRetry && ctx.Err() == nil {
			logging.FromContext(ctx).Desugar().Warn("Cannot report the policy's version; trimtab podmeta wait will not see it", zap.Error(err))
		}
		retry = min(max(firstRetry, 2*retry), renewEvery/2)
		due.Reset(retry)
	}
}

type publisher struct {
	leases       coordinationclient.LeaseInterface
	process      Process
	name, holder string
	// stored is nil unless the last write succeeded.
	stored *coordinationv1.Lease
	swept  bool
}

func (p *publisher) renew(ctx context.Context, version string) error {
	ctx, cancel := context.WithTimeout(ctx, renewEvery)
	defer cancel()
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name:        p.name,
			Labels:      map[string]string{ProcessLabel: string(p.process)},
			Annotations: map[string]string{versionAnnotation: version},
		},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &p.holder, LeaseDurationSeconds: new(int32(leaseDuration / time.Second)), RenewTime: new(metav1.NowMicro()),
		},
	}
	stored, err := p.store(ctx, lease)
	if err != nil {
		p.stored = nil
		return err
	}
	p.stored = stored
	if !p.swept {
		p.swept = true
		p.sweep(ctx, written(stored))
	}
	return nil
}

func (p *publisher) store(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	last := p.stored
	if last == nil {
		created, err := p.leases.Create(ctx, lease, metav1.CreateOptions{})
		if !apierrors.IsAlreadyExists(err) {
			return created, err
		}
		if last, err = p.leases.Get(ctx, p.name, metav1.GetOptions{}); err != nil {
			return nil, err
		}
	}
	lease.ResourceVersion = last.ResourceVersion
	return p.leases.Update(ctx, lease, metav1.UpdateOptions{})
}

// sweep deletes what crashed replicas left. A failure costs nothing: expired Leases are ignored, and the next replica
// to start tries again.
func (p *publisher) sweep(ctx context.Context, now time.Time) {
	list, err := p.leases.List(ctx, metav1.ListOptions{LabelSelector: ProcessLabel})
	if err != nil {
		return
	}
	for i := range list.Items {
		if lease := &list.Items[i]; expired(lease, now) {
			_ = p.leases.Delete(ctx, lease.Name, *metav1.NewRVDeletionPrecondition(lease.ResourceVersion))
		}
	}
}

// withdraw spares waiters the Lease's expiry, which is all that its failure costs.
func (p *publisher) withdraw(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	_ = p.leases.Delete(ctx, p.name, metav1.DeleteOptions{})
}
