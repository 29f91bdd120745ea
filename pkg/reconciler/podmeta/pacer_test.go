package podmeta

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

func mustParse(t testing.TB, data keys) *podmeta.Policy {
	t.Helper()
	policy, err := podmeta.Parse(data, "")
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func uid(i int) types.UID { return types.UID(fmt.Sprint(i)) }

func TestEachPodWakesOnceAtATimeOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, policy := newPacer(), mustParse(t, nil)
		for range 2 { // Asking again loses no place.
			for i := range 1000 {
				if i == 0 && len(p.bookings) > 0 {
					continue
				}
				if got, want := p.turn(uid(i), policy), time.Duration(i)*100*time.Millisecond; got != want {
					t.Fatalf("pod %d waits %v, want %v", i, got, want)
				}
			}
		}
		for i := 1; i < 1000; i++ {
			time.Sleep(100 * time.Millisecond)
			if wait := p.turn(uid(i), policy); wait != 0 {
				t.Fatalf("pod %d is put off by %v at its own time", i, wait)
			}
		}
		if len(p.bookings) != 0 {
			t.Errorf("%d bookings are left", len(p.bookings))
		}
	})
}

func TestOverdueBookingsDoNotGoAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, policy := newPacer(), mustParse(t, nil)
		for i := range 100 {
			p.turn(uid(i), policy)
		}
		time.Sleep(time.Hour)
		waits := map[time.Duration]int{}
		for i := range 100 {
			waits[p.turn(uid(i), policy)]++
		}
		if waits[0] != 2 || len(waits) != 99 {
			t.Errorf("%d pods go at once and there are %d different waits, want 2 and 99", waits[0], len(waits))
		}
	})
}

func TestAFailingPodBacksOffAndHoldsNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, policy := newPacer(), mustParse(t, nil)
		p.turn("refused", policy)
		for i, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300} {
			p.failed("refused")
			wait := p.turn("refused", policy)
			time.Sleep(wait / 2)
			if other := p.turn(uid(i), policy); wait != seconds*time.Second || other != 0 {
				t.Fatalf("after failure %d the pod waits %v and another %v, want %v and 0", i+1, wait, other, seconds*time.Second)
			}
			time.Sleep(wait / 2)
		}
	})
}
