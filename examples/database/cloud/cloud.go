// Package cloud stands in for the SDK of an object store.
package cloud

import (
	"context"
	"errors"
)

// ErrNotFound is the answer for a bucket that does not exist.
var ErrNotFound = errors.New("no such bucket")

// Bucket holds backups.
type Bucket struct {
	Name          string
	RetentionDays int32
}

// Client is the store's API.
type Client interface {
	Get(ctx context.Context, name string) (Bucket, error)
	// Put creates or changes a bucket.
	Put(ctx context.Context, bucket Bucket) error
	Delete(ctx context.Context, name string) error
	// Subscribe sends the name of each bucket that changes or is deleted. It closes the channel when ctx ends, or if
	// the subscriber falls behind.
	Subscribe(ctx context.Context) (<-chan string, error)
}

type clientKey struct{}

// With puts a client in a context.
func With(ctx context.Context, client Client) context.Context {
	return context.WithValue(ctx, clientKey{}, client)
}

// From returns the client that [With] put in a context.
func From(ctx context.Context) Client { return ctx.Value(clientKey{}).(Client) }
