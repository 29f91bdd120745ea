package controller

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
)

// Source reconciles objects when something happens outside the cluster. subscribe returns once it is subscribed, and
// keys says which objects an event concerns.
//
// One replica at a time subscribes, with a context that ends when it stops leading. If subscribe fails or its channel
// is closed, it is called again with backoff. Every object is resynced after each subscription, so an event that falls
// between two is made up for.
func Source[E any](subscribe func(ctx context.Context) (<-chan E, error), keys func(ctx context.Context, event E) []types.NamespacedName) Option {
	return Option{func(s *settings) error {
		if subscribe == nil || keys == nil {
			return errors.New("the option Source needs two functions")
		}
		s.sources = append(s.sources, func(ctx context.Context, c *Controller) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			events, err := subscribe(ctx)
			if err != nil {
				return fmt.Errorf("subscribing to an event source: %w", err)
			}
			c.Resync()
			for {
				select {
				case <-ctx.Done():
					return nil
				case event, open := <-events:
					if !open {
						return errors.New("an event source closed its channel")
					}
					for _, key := range keys(ctx, event) {
						c.Enqueue(key)
					}
				}
			}
		})
		return nil
	}}
}
