package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/trimtab-dev/trimtab/examples/database/api/v1"
	"github.com/trimtab-dev/trimtab/examples/database/cloud"
)

// bucketName follows from the key, so a crash cannot lose track of a bucket. A namespace has no dots.
func bucketName(db *v1.Database) string { return db.Namespace + "." + db.Name }

func databaseOfBucket(_ context.Context, bucket string) []types.NamespacedName {
	namespace, name, _ := strings.Cut(bucket, ".")
	return []types.NamespacedName{{Namespace: namespace, Name: name}}
}

func (r *Reconciler) ensureBucket(ctx context.Context, db *v1.Database) error {
	want := cloud.Bucket{Name: bucketName(db), RetentionDays: db.Spec.BackupDays}
	got, err := r.cloud.Get(ctx, want.Name)
	if errors.Is(err, cloud.ErrNotFound) || err == nil && got != want {
		err = r.cloud.Put(ctx, want)
	}
	if err != nil {
		return fmt.Errorf("bucket %s: %w", want.Name, err)
	}
	db.Status.Bucket = want.Name
	return nil
}

// Finalize deletes the bucket. Having this method is what puts a finalizer on each Database.
func (r *Reconciler) Finalize(ctx context.Context, db *v1.Database) error {
	if err := r.cloud.Delete(ctx, bucketName(db)); err != nil && !errors.Is(err, cloud.ErrNotFound) {
		return fmt.Errorf("deleting bucket %s: %w", bucketName(db), err)
	}
	return nil
}
