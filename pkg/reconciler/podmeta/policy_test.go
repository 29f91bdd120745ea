package podmeta

import (
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

func TestAVersionIsAppliedOnceNothingRunsUnderAnOlderOne(t *testing.T) {
	before, after := mustParse(t, nil), mustParse(t, keys{"mode": "off"})
	l := &livePolicy{current: watch.NewValue("", before), changed: make(chan struct{}, 1), users: map[*podmeta.Policy]int{}, started: true}
	_, release := l.use(t.Context())
	l.set(after)
	<-l.changed
	if got, _ := l.use(t.Context()); got != after || l.applied() != before.Version() {
		t.Errorf("a new run gets %s and %s is reported, want %s and %s", got.Version(), l.applied(), after.Version(), before.Version())
	}
	release()
	if len(l.changed) != 1 || l.applied() != after.Version() {
		t.Errorf("after the old run there are %d signals and %s is reported, want 1 and %s", len(l.changed), l.applied(), after.Version())
	}
}
