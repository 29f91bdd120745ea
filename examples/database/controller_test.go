package main

import (
	"context"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	v1 "github.com/trimtab-dev/trimtab/examples/database/api/v1"
	"github.com/trimtab-dev/trimtab/examples/database/api/v1alpha1"
	"github.com/trimtab-dev/trimtab/examples/database/cloud"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

var options = rt.Options{
	CRDs:      rt.Objects{rt.Files("config/crds.yaml")},
	RBAC:      rt.Objects{rt.Files("config/rbac.yaml")},
	Namespace: "database-system",
	Context:   withCloud,
	Workloads: true,
	Explore:   true,
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func class(name, engine string) *v1.DatabaseClass {
	return &v1.DatabaseClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1.DatabaseClassSpec{Engine: engine, Image: "example.com/" + engine}}
}

func orders() *v1.Database {
	return &v1.Database{ObjectMeta: named("orders"), Spec: v1.DatabaseSpec{Engine: "sql", Version: "1.0", Replicas: 1, Storage: v1.Storage{GiB: 1}, BackupDays: 7}}
}

func ordersWith(status metav1.ConditionStatus, reason, migratedTo string) *v1.Database {
	return &v1.Database{ObjectMeta: named("orders"), Status: v1.DatabaseStatus{
		Conditions: []metav1.Condition{{Type: ready, Status: status, Reason: reason}}, MigratedTo: migratedTo,
	}}
}

func job(version string) *batchv1.Job {
	return &batchv1.Job{ObjectMeta: named("orders-migrate-" + version)}
}

func migrates(version string) rt.Action { return rt.Pods(rt.Succeeded, job(version)) }

func edit(change func(*v1.DatabaseSpec)) rt.Action {
	return rt.Change(orders(), func(db *v1.Database) { change(&db.Spec) })
}

var (
	servers = &appsv1.StatefulSet{ObjectMeta: named("orders")}
	secret  = &corev1.Secret{ObjectMeta: named("orders")}
	claim   = &corev1.PersistentVolumeClaim{ObjectMeta: named("data-orders-0")}
	bucket  = cloud.Bucket{Name: "default.orders", RetentionDays: 7}
	given   = rt.Objects{orders()}
)

func TestWorkload(t *testing.T) {
	rt.Table{{
		Name:  "waits for a class of its engine",
		Given: rt.Objects{class("other", "graph"), orders()},
		Want:  rt.Objects{ordersWith(metav1.ConditionFalse, "NoSingleClass", "")},
	}, {
		// The rules of every row would fail on a password that changes, or a Job that is created twice.
		Name:  "starts once it has one, and migrates each version once",
		Given: given,
		Steps: rt.Steps{
			rt.Apply(class("standard", "sql")),
			migrates("1-0"),
			edit(func(spec *v1.DatabaseSpec) { spec.Version = "2.0" }),
			migrates("2-0"),
			rt.Delete(job("2-0")).Requires(rt.Has(ordersWith(metav1.ConditionTrue, "Ready", "2.0"))),
		},
		Want:   rt.Objects{servers, secret, claim, ordersWith(metav1.ConditionTrue, "Ready", "2.0")},
		Expect: rt.Expectations{rt.Absent(job("1-0"), job("2-0"))},
	}}.With(options).Run(t, definitions...)
}

func TestBucket(t *testing.T) {
	rt.Table{{
		Name:  "comes back when the cloud reports its loss",
		Given: given,
		Steps: rt.Steps{
			rt.Do("delete the bucket", func(ctx context.Context, _ *rt.Cluster) error { return cloud.From(ctx).Delete(ctx, bucket.Name) }),
		},
		Expect: rt.Expectations{hasBuckets(bucket)},
	}, {
		Name:  "is deleted before the Database, even if the cloud is down for a while",
		Given: given,
		Steps: rt.Steps{
			rt.Fail(rt.Request{Call: "delete bucket", Times: rt.Forever}),
			rt.Delete(orders()), rt.Error("deleting bucket"), rt.Has(orders()), hasBuckets(bucket),
			rt.Heal(),
		},
		Expect: rt.Expectations{hasBuckets(), rt.Absent(orders())},
	}}.With(options).Run(t, definitions...)
}

// scale does what kubectl scale does.
func scale(replicas int) rt.Action {
	return rt.Do(fmt.Sprint("scale to ", replicas), func(ctx context.Context, cluster *rt.Cluster) error {
		client, err := dynamic.NewForConfig(cluster.Config())
		if err != nil {
			return err
		}
		_, err = client.Resource(v1.GroupVersion.WithResource("databases")).Namespace("default").
			Patch(ctx, "orders", types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas), metav1.PatchOptions{}, "scale")
		return err
	})
}

func TestAPI(t *testing.T) {
	old := &v1alpha1.Database{ObjectMeta: named("orders")}
	rt.Table{{
		Name:  "scales only to an odd number",
		Given: given,
		Steps: rt.Steps{scale(2).Denied("a quorum needs an odd number"), scale(3)},
		Want:  rt.Objects{&v1.Database{ObjectMeta: named("orders"), Spec: v1.DatabaseSpec{Replicas: 3}}},
	}, {
		Name:  "an edit in the old version is validated, and keeps what that version lacks",
		Given: given,
		Steps: rt.Steps{
			rt.Change(old, func(db *v1alpha1.Database) { db.Spec.DiskGiB = 2 }).Denied("cannot be changed: spec.storage"),
			rt.Change(old, func(db *v1alpha1.Database) { db.Spec.Instances = 3 }),
		},
		Want: rt.Objects{&v1.Database{ObjectMeta: named("orders"), Spec: v1.DatabaseSpec{Replicas: 3, BackupDays: 7}}},
	}}.With(options).Run(t, definitions...)
}
