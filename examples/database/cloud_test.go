package main

import (
	"context"
	"fmt"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/trimtab-dev/trimtab/examples/database/cloud"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

// exploredCloud lets exploration fail each call to the fake, lose its reply and crash after it.
type exploredCloud struct{ *cloud.Fake }

func withCloud(ctx context.Context) context.Context {
	fake := cloud.NewFake()
	rt.Track(ctx, "cloud", fake.Buckets)
	return cloud.With(ctx, exploredCloud{fake})
}

func (c exploredCloud) Get(ctx context.Context, name string) (bucket cloud.Bucket, err error) {
	err = rt.Call(ctx, rt.Read, "get bucket "+name, func() (err error) {
		bucket, err = c.Fake.Get(ctx, name)
		return err
	})
	return bucket, err
}

func (c exploredCloud) Put(ctx context.Context, bucket cloud.Bucket) error {
	return rt.Call(ctx, rt.Write, "put bucket "+bucket.Name, func() error { return c.Fake.Put(ctx, bucket) })
}

func (c exploredCloud) Delete(ctx context.Context, name string) error {
	return rt.Call(ctx, rt.Write, "delete bucket "+name, func() error { return c.Fake.Delete(ctx, name) })
}

func hasBuckets(want ...cloud.Bucket) rt.Expectation {
	return rt.Check("the buckets", func(ctx context.Context, _ *rt.Cluster) error {
		var got []cloud.Bucket
		for _, bucket := range cloud.From(ctx).(exploredCloud).Buckets() {
			got = append(got, bucket)
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			return fmt.Errorf("(-want +got):\n%s", diff)
		}
		return nil
	})
}
