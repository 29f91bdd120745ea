package podmeta

import (
	"context"
	"sync"

	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/logging"

	"github.com/trimtab-dev/trimtab/internal/process/policyreport"
	"github.com/trimtab-dev/trimtab/pkg/admission"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/podmeta"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// livePolicy is the policy in force on this replica.
type livePolicy struct {
	current *watch.Value[*podmeta.Policy]
	// changed is signalled whenever applied may have a new answer.
	changed chan struct{}
	// registration is nil in the controller.
	registration *admission.Registration

	mu      sync.Mutex
	started bool
	// users counts the requests and reconciles that are running under each policy.
	users map[*podmeta.Policy]int
}

// followPolicy loads config-podmeta, and reports its version for as long as the process runs.
func followPolicy(ctx context.Context, process policyreport.Process) (*livePolicy, error) {
	namespace := watch.SystemNamespace(ctx)
	off := &podmeta.Policy{}
	l := &livePolicy{
		current: watch.NewValue("ConfigMap "+podmeta.ConfigMapName, off),
		changed: make(chan struct{}, 1),
		users:   map[*podmeta.Policy]int{},
	}
	if process == policyreport.Webhook {
		l.registration = admission.NewRegistration(l.signal)
	}
	loaded := false
	_, err := watch.NewSetting(ctx, podmeta.ConfigMapName, func(data map[string]string) (*podmeta.Policy, error) {
		policy, err := podmeta.Parse(data, namespace)
		switch {
		case err == nil:
			loaded = data != nil
			l.set(policy)
		case !loaded:
			// The defaults cover every namespace, which the policy with the typo may not have meant to. Doing nothing is
			// safe here, so the process need not be blocked.
			logging.FromContext(ctx).Errorw("Ignoring an invalid ConfigMap; no pod is handled until it is fixed",
				"configMap", namespace+"/"+podmeta.ConfigMapName, "error", err.Error())
			l.set(off)
			return off, nil
		}
		return policy, err
	})
	if err != nil {
		return nil, err
	}

	// Reporting begins before the caches are filled, so that a replica that is still starting is waited for.
	reported := make(chan struct{})
	go func() {
		defer close(reported)
		policyreport.Publish(ctx, kubeclient.Get(ctx).CoordinationV1().Leases(namespace), process, l.applied, l.changed)
	}()
	return l, controller.Go(ctx, func(context.Context) {
		l.mu.Lock()
		l.started = true
		l.register()
		l.mu.Unlock()
		l.signal()
		<-reported
	})
}

func (l *livePolicy) set(policy *podmeta.Policy) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current.Set(policy)
	l.register()
	l.signal()
}

// register needs the lock. Before the ConfigMap has been read, and with no valid policy, it leaves the registration to
// the other replicas.
func (l *livePolicy) register() {
	if policy := l.current.Get(context.Background()); l.registration != nil && l.started && policy.Version() != "" {
		l.registration.Set(selectionOf(policy))
	}
}

func (l *livePolicy) signal() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// use returns the policy for one request or reconcile, which must call release when it ends.
func (l *livePolicy) use(ctx context.Context) (policy *podmeta.Policy, release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	policy = l.current.Get(ctx)
	l.users[policy]++
	return policy, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.users[policy]--; l.users[policy] > 0 {
			return
		}
		delete(l.users, policy)
		if policy != l.current.Get(context.Background()) {
			l.signal()
		}
	}
}

// applied names a new version only once nothing runs under an older one. It is empty while there is none, and
// while the API server may not be sending the pods that it covers.
func (l *livePolicy) applied() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.started || l.registration != nil && l.registration.Pending() {
		return ""
	}
	version := l.current.Get(context.Background()).Version()
	for policy := range l.users {
		if policy.Version() != version {
			return policy.Version()
		}
	}
	return version
}
