// Package targets connects a process to the clusters that Targets stand for, and syncs an owner's children in them.
//
//   - A Target has one connection and one set of watches in a process, whichever replica leads it. Both end when the
//     Target goes, when its kubeconfig changes, and when its cluster stops answering.
//   - No request goes to a host that the operator has not allowed, and no delivery to another cluster than the one in
//     the Target's status.
//   - Reachability is probed off the workers. Every answer is a tracked read, so a key is queued when it changes.
//   - Of what a server says, only a Kubernetes Status is ever quoted.
package targets

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	placementinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/placement"
	targetinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/target"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// How long after a link was made a reconcile still waits for its first probe. A cluster that was Ready is worth the longer
// wait, which spares its deliveries a second run after each restart.
const (
	glance      = 10 * time.Millisecond
	firstAnswer = time.Second
)

// Pool is one controller's access to the process's connections.
type Pool struct {
	links      *links
	targets    watch.Lister[*v1alpha1.Target]
	placements watch.Lister[*v1alpha1.Placement]
	settings   watch.Setting[settings.Settings]
}

// NewPool is called in a constructor. The controller needs list and watch on Targets, Placements and Secrets.
func NewPool(ctx context.Context) (*Pool, error) {
	p := &Pool{targets: watch.For(ctx, targetinformer.Get(ctx)), placements: watch.For(ctx, placementinformer.Get(ctx))}
	var err error
	if p.settings, err = settings.Watch(ctx); err != nil {
		return nil, err
	}
	p.links, err = controller.Shared(ctx, func(ctx context.Context) (*links, error) {
		all := &links{ctx: ctx, byUID: map[types.UID]*link{}}
		p.targets.OnChange(func(before, after *v1alpha1.Target) {
			if before != nil && (after == nil || after.UID != before.UID) {
				all.drop(before.UID)
			}
		})
		return all, nil
	})
	return p, err
}

// Unavailable says why a Target's cluster cannot be used now. The key that got it is queued when that changes.
type Unavailable struct {
	// Reason is one word, for a condition.
	Reason  string
	Message string
}

func (u *Unavailable) Error() string { return u.Message }

// Pending reports whether the verdict is still out, so that what was last known should stand.
func (u *Unavailable) Pending() bool { return u.Reason == reasonConnecting }

const (
	reasonConnecting     = "Connecting"
	reasonSecretMissing  = "SecretMissing"
	reasonHostNotAllowed = "HostNotAllowed"
	reasonNoTarget       = "TargetMissing"
)

func unavailable(reason, format string, args ...any) *Unavailable {
	return &Unavailable{reason, fmt.Sprintf(format, args...)}
}

// Inspect returns what the probe last saw behind a Target's kubeconfig, whichever cluster that is. The error is an
// [*Unavailable] unless a cache could not be read.
func (p *Pool) Inspect(ctx context.Context, target *v1alpha1.Target) (Sighting, error) {
	l, err := p.link(ctx, target, false)
	if err != nil {
		return Sighting{}, err
	}
	s := l.await(ctx, glance)
	if s.problem != nil {
		return Sighting{}, s.problem
	}
	return s.Sighting, nil
}

// Connect is a children.Connector for the Targets of the owner's namespace. It never waits for a cluster that is known
// not to answer. An owner that is being deleted may still use the credentials of a Secret that went before it.
func (p *Pool) Connect(ctx context.Context, owner reconciler.Object, name string) (*watch.Cluster, error) {
	_, s, err := p.reach(ctx, owner.GetNamespace(), name, owner.GetDeletionTimestamp() != nil)
	switch u := asUnavailable(err); {
	case u == nil:
		return s.cluster, err
	case u.Pending():
		return nil, pending{u}
	default:
		return nil, reconciler.Permanent(fmt.Errorf("Target %s is not ready: %w", name, u))
	}
}

// pending is no failure. The requeue is only its class: the probe's verdict queues the key sooner.
type pending struct{ *Unavailable }

func (pending) Unwrap() error { return reconciler.RequeueAfter(2 * probeTimeout) }

func (p *Pool) reach(ctx context.Context, namespace, name string, cleaning bool) (*link, state, error) {
	target, err := p.targets.Get(ctx, namespace, name)
	if apierrors.IsNotFound(err) {
		err = unavailable(reasonNoTarget, "it does not exist")
	}
	if err != nil {
		return nil, state{}, err
	}
	l, err := p.link(ctx, target, cleaning)
	if err != nil {
		return nil, state{}, err
	}
	patience := glance
	if IsReady(target) {
		patience = firstAnswer
	}
	s := l.await(ctx, patience)
	switch {
	case s.problem != nil:
		return nil, state{}, s.problem
	case !s.Matches(target):
		return nil, state{}, unavailable("ClusterChanged", "its kubeconfig now leads to another cluster")
	}
	return l, s, nil
}

// IsReady reports whether a Target's status says that its cluster answers.
func IsReady(target *v1alpha1.Target) bool {
	return target.Status.GetCondition(apis.ConditionReady).IsTrue()
}

// Sighting is what a probe learnt of a cluster.
type Sighting struct {
	Server, Version string
	// ID is empty if the credentials may not read it.
	ID string
}

// Identity is the best that is known to tell the cluster from others.
func (s Sighting) Identity() string { return cmp.Or(s.ID, s.Server) }

// Matches reports whether this is the cluster that a Target has stood for so far.
func (s Sighting) Matches(target *v1alpha1.Target) bool {
	if s.ID != "" && target.Status.ClusterID != "" {
		return s.ID == target.Status.ClusterID
	}
	return target.Status.Server == "" || s.Server == target.Status.Server
}

// link returns the link for what a Target and its Secret say now.
func (p *Pool) link(ctx context.Context, target *v1alpha1.Target, cleaning bool) (*link, error) {
	kubeconfig, err := kubeconfigOf(ctx, target)
	l := p.links.get(target.UID)
	switch u := asUnavailable(err); {
	case u != nil && u.Reason == reasonSecretMissing:
		// The link stays, for the owners that are deleted together with the Secret.
		if l == nil || !cleaning {
			return nil, err
		}
	case u != nil:
		p.links.drop(target.UID)
		return nil, err
	case err != nil:
		return nil, err
	case l == nil || l.digest != sha256.Sum256(kubeconfig):
		if l, err = newLink(ctx, target.Name, kubeconfig, p.hosts); err != nil {
			p.links.drop(target.UID)
			return nil, unavailable("KubeconfigRefused", "Secret %s: %v", target.Spec.KubeconfigSecretRef.Name, err)
		}
	}
	if problem := l.forbidden(ctx); problem != nil {
		p.links.drop(target.UID)
		return nil, problem
	}
	l, added := p.links.put(target.UID, l)
	if added {
		// The Target may have gone since the reconcile read it, and then nothing else would close the link.
		if now, err := p.targets.Get(ctx, target.Namespace, target.Name); apierrors.IsNotFound(err) || err == nil && now.UID != target.UID {
			p.links.drop(target.UID)
		}
	}
	return l, nil
}

func (p *Pool) hosts(ctx context.Context) settings.Allowed { return p.settings.Get(ctx).TargetHosts }

// links are those of a whole process.
type links struct {
	ctx context.Context

	mu    sync.Mutex
	byUID map[types.UID]*link
}

func (all *links) get(uid types.UID) *link {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byUID[uid]
}

// put starts l in place of the Target's link, unless that one is for the same kubeconfig.
func (all *links) put(uid types.UID, l *link) (current *link, added bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	old := all.byUID[uid]
	switch {
	case old != nil && old.digest == l.digest:
		return old, false
	case l.stop != nil:
		// It has been closed since the reconcile found it, which queues the key.
		return l, false
	case old != nil:
		old.stop()
	}
	all.byUID[uid] = l
	l.start(all.ctx)
	return l, true
}

func (all *links) drop(uid types.UID) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if l := all.byUID[uid]; l != nil {
		l.stop()
		delete(all.byUID, uid)
	}
}
