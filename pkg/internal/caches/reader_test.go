package caches

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

type wakeCount int

func (w *wakeCount) Wake(Change) { *w++ }

// The sizes cross maxScanned in both directions.
func TestAReaderDependsOnWhatItsLastRunRead(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	signals := make([]Signal, 3*maxScanned)
	for i := range signals {
		signals[i].Name = fmt.Sprintf("%03d", i)
	}
	var woken wakeCount
	r := &Reader{Owner: &woken}
	for run := range 200 {
		var want []string
		r.Begin()
		for range random.IntN(len(signals)) {
			s := &signals[random.IntN(len(signals))]
			s.Track(r)
			want = append(want, s.Name)
		}
		r.End()
		slices.Sort(want)
		want, woken = slices.Compact(want), 0
		for i := range signals {
			signals[i].Fire()
		}
		if got := r.Describe(); !slices.Equal(got, want) || int(woken) != len(want) {
			t.Fatalf("run %d depends on %v and was woken %d times, want %v", run, got, woken, want)
		}
	}
}
