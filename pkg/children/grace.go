package children

import (
	"time"

	"github.com/trimtab-dev/trimtab/pkg/health"
)

// StatusWithin is [Child.Status] with a longer wait than [health.StatusGracePeriod] for the first status of a custom
// resource. It is for a child that others depend on. A kind with no status subresource is never waited for.
func (c Child) StatusWithin(grace time.Duration) health.Result {
	if c.Object != nil && c.scan != nil && c.scan.resource.Status && time.Since(c.Object.GetCreationTimestamp().Time) < grace {
		if result := (health.Checker{Rules: c.session.def.health, GracePeriod: grace}).Of(c.Object); !result.ReadyAt.IsZero() {
			c.session.state.requeueAfter(time.Until(result.ReadyAt))
			return result
		}
	}
	return c.Status()
}
