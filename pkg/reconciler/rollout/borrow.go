package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/injection"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	targetinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/target"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// A borrowed route is read with the Application's permissions, which no shared cache has. So it is polled.
const (
	recheckProblem = 2 * time.Second
	recheckSettled = 15 * time.Second
	routeTimeout   = 10 * time.Second
	routesAtOnce   = 16
)

// borrower steers HTTPRoutes that are managed elsewhere.
type borrower struct {
	local    *rest.Config
	pool     *targets.Pool
	targets  watch.Lister[*v1alpha1.Target]
	settings watch.Setting[settings.Settings]
}

func newBorrower(ctx context.Context) (*borrower, error) {
	b := &borrower{local: injection.GetConfig(ctx), targets: watch.For(ctx, targetinformer.Get(ctx))}
	var errs [2]error
	b.pool, errs[0] = targets.NewPool(ctx)
	b.settings, errs[1] = settings.Watch(ctx)
	return b, errors.Join(errs[:]...)
}

// inheritsRoute reports whether a rollback is that of an earlier ApplicationDeployment with an existing route. A restore
// may bring the route back at any time, with the weight of a canary that is gone.
func inheritsRoute(d *v1alpha1.ApplicationDeployment) bool {
	return d.Status.Rollback != nil && d.Status.ExistingRoute == "" && d.Spec.Traffic != nil && d.Spec.Traffic.ExistingRoute != ""
}

// recheck is when to look at the routes again, or zero.
func recheck(d *v1alpha1.ApplicationDeployment, unrouted map[string]string) time.Duration {
	switch {
	case len(unrouted) > 0:
		return recheckProblem
	case len(d.Status.Borrowed) > 0 || inheritsRoute(d):
		return recheckSettled
	}
	return 0
}

// steer gives each existing route the weight that the stored status asks for, and brings status.borrowed up to date. It
// says by cluster what is not in force yet. Its error is one that a retry may fix, and is among those too.
func (b *borrower) steer(ctx context.Context, d *v1alpha1.ApplicationDeployment, o owner) (map[string]string, error) {
	visits := visitsOf(d, o)
	var group errgroup.Group
	group.SetLimit(routesAtOnce)
	for _, v := range visits {
		if client := b.connect(ctx, d, v); client != nil {
			group.Go(func() error {
				ctx, cancel := context.WithTimeout(ctx, routeTimeout)
				defer cancel()
				return v.run(ctx, client)
			})
		}
	}
	err := group.Wait()

	unrouted := map[string]string{}
	listed := len(d.Status.Borrowed)
	d.Status.Borrowed = nil
	for i, v := range visits {
		// A route that cannot be used gets no weight, so there will be nothing to put back.
		unused := i >= listed && v.problem != "" && v.weight == 0
		if v.wanted && v.problem != "" {
			unrouted[v.Cluster] = fmt.Sprintf("HTTPRoute %s/%s in cluster %s: %s", v.Namespace, v.Name, v.Cluster, targets.Brief(v.problem))
		}
		if !unused && (v.wanted || !v.clean) {
			d.Status.Borrowed = append(d.Status.Borrowed, v.BorrowedRoute)
		}
	}
	return unrouted, err
}

// visitsOf lists the routes that are borrowed or about to be. One is listed while its weight is still 0, so it is in
// the stored status before it is first written.
func visitsOf(d *v1alpha1.ApplicationDeployment, o owner) []*visit {
	s := &d.Status
	var visits []*visit
	for _, route := range s.Borrowed {
		route.ServiceAccountName = cmp.Or(o.account, route.ServiceAccountName)
		visits = append(visits, &visit{BorrowedRoute: route, borrower: d})
	}
	if inheritsRoute(d) && o.absent == nil {
		for _, c := range o.delivery.Clusters {
			route := v1alpha1.BorrowedRoute{Cluster: c.Name, Namespace: o.namespace, Name: d.Spec.Traffic.ExistingRoute, ServiceAccountName: cmp.Or(o.account, "default")}
			if !slices.ContainsFunc(visits, func(v *visit) bool { return v.BorrowedRoute == route }) {
				visits = append(visits, &visit{BorrowedRoute: route, borrower: d})
			}
		}
	}
	if s.ExistingRoute == "" || o.absent != nil || o.uid != s.OwnerUID {
		return visits
	}
	for _, c := range s.Clusters {
		if c.Stage == v1alpha1.StageUpdated {
			continue
		}
		// A binding that moves to another namespace in mid-wave has its canary in the old one until it has rolled back.
		i := slices.IndexFunc(visits, func(v *visit) bool {
			return v.Cluster == c.Name && v.Name == s.ExistingRoute && (v.Namespace == o.namespace || c.Stage != v1alpha1.StageCanary || c.Weight > 0)
		})
		if i < 0 {
			i = len(visits)
			visits = append(visits, &visit{borrower: d, BorrowedRoute: v1alpha1.BorrowedRoute{
				Cluster: c.Name, Namespace: o.namespace, Name: s.ExistingRoute, ServiceAccountName: cmp.Or(o.account, "default"),
			}})
		}
		visits[i].wanted, visits[i].owner, visits[i].stage, visits[i].weight = true, o.uid, c.Stage, c.Weight
		visits[i].rollingBack = s.Rollback != nil
	}
	return visits
}

// connect returns a client with the Application's permissions, or notes why there is none.
func (b *borrower) connect(ctx context.Context, d *v1alpha1.ApplicationDeployment, v *visit) dynamic.Interface {
	config, err := b.configFor(ctx, d, v)
	var client dynamic.Interface
	if err == nil {
		client, err = dynamic.NewForConfig(config)
	}
	if err != nil {
		v.problem = err.Error()
		return nil
	}
	return client
}

func (b *borrower) configFor(ctx context.Context, d *v1alpha1.ApplicationDeployment, v *visit) (*rest.Config, error) {
	if v.Cluster == v1alpha1.LocalCluster {
		if err := b.settings.Get(ctx).ServiceAccounts.Check(v.ServiceAccountName); err != nil {
			return nil, fmt.Errorf("the ServiceAccount %w", err)
		}
		config := rest.CopyConfig(b.local)
		config.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:" + d.Namespace + ":" + v.ServiceAccountName}
		return config, nil
	}
	// Without its Target, nothing can ever be put back there.
	_, err := b.targets.Get(ctx, d.Namespace, v.Cluster)
	v.clean = apierrors.IsNotFound(err)
	cluster, err := b.pool.Connect(ctx, d, v.Cluster)
	if err != nil {
		return nil, err
	}
	return cluster.Config(), nil
}
