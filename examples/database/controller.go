package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/trimtab-dev/trimtab/examples/database/api/v1"
	"github.com/trimtab-dev/trimtab/examples/database/cloud"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const ready = "Ready"

var byEngine = watch.NewIndex("spec.engine", func(c *v1.DatabaseClass) []string { return []string{c.Spec.Engine} })

func newController(ctx context.Context) (*controller.Controller, error) {
	store := cloud.From(ctx)
	return controller.New(ctx, watch.Typed[*v1.Database](ctx), &Reconciler{
		cloud:      store,
		classes:    watch.For(ctx, watch.Typed[*v1.DatabaseClass](ctx)),
		workload:   children.NewSet(ctx, "workload", &corev1.Secret{}, &corev1.Service{}, &appsv1.StatefulSet{}),
		migrations: children.NewSet(ctx, "migrations", &batchv1.Job{}),
	}, controller.Conditions(ready), controller.Source(store.Subscribe, databaseOfBucket))
}

// Reconciler keeps a Database's bucket, workload and schema.
type Reconciler struct {
	cloud                cloud.Client
	classes              watch.Lister[*v1.DatabaseClass]
	workload, migrations *children.Set
}

// Reconcile implements reconciler.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, db *v1.Database) error {
	if err := r.ensureBucket(ctx, db); err != nil {
		return err
	}

	// Only a change to a class of this engine reconciles the Database again.
	classes, err := r.classes.ListBy(ctx, byEngine, "", db.Spec.Engine)
	if err != nil {
		return err
	}
	if len(classes) != 1 {
		meta.SetStatusCondition(&db.Status.Conditions, metav1.Condition{
			Type: ready, Status: metav1.ConditionFalse, Reason: "NoSingleClass",
			Message: fmt.Sprintf("%d DatabaseClasses offer the engine %s, and exactly one must", len(classes), db.Spec.Engine),
		})
		return nil
	}

	// A new password is generated each time, and only the first is stored.
	live, err := r.workload.Sync(ctx, db, children.SetOnce(password(db)), service(db), statefulSet(db, classes[0]))
	if err != nil {
		return err
	}
	if servers, ok := children.Get[*appsv1.StatefulSet](live, db.Name); ok {
		db.Status.Replicas = servers.Status.Replicas
	}
	if health := live.Health(); !health.Ready() {
		meta.SetStatusCondition(&db.Status.Conditions, health.Condition(ready))
		return nil // The migration waits until every replica runs the version.
	}

	// A Job that has finished is remembered, and does not run again when its TTL removes it.
	migrated, err := r.migrations.Sync(ctx, db, children.Replaceable(migration(db, classes[0])))
	if err != nil {
		return err
	}
	if migrated.Health().Ready() {
		db.Status.MigratedTo = db.Spec.Version
	}
	meta.SetStatusCondition(&db.Status.Conditions, migrated.Health().Condition(ready))
	return nil
}
