package sharedmain

import (
	"cmp"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/instruments"
)

// standings feeds the gauges that tell an idle controller from one that cannot work. An optional controller whose CRD
// is absent has none, since nothing is wrong with it.
func (p *process) standings() (all []instruments.Standing) {
	buckets := 1
	if p.flags.leaderElect {
		buckets = p.flags.buckets
	}
	for _, s := range p.host.Scopes {
		if s.Dormant() {
			continue
		}
		standing := instruments.Standing{Name: s.Name, Ready: p.works(s)}
		if s.Loop != nil {
			standing.Share = new(float64(s.Loop.Buckets()) / float64(buckets))
		}
		all = append(all, standing)
	}
	return all
}

func (p *process) works(s *host.Scope) bool {
	if s.ServesWebhooks() {
		return cmp.Or(s.Ready(), p.unregistered(s), p.webhook.Problem()) == nil
	}
	return s.Ready() == nil
}
