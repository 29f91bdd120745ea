package clustertest

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
)

type recorder struct {
	testing.TB
	failure string
}

func (r *recorder) Fatalf(format string, args ...any) { r.failure = fmt.Sprintf(format, args...) }

func TestEventually(t *testing.T) {
	for failures, want := range map[int]string{3: "", 1 << 30: "waited 1m30s for the thing: still not"} {
		synctest.Test(t, func(t *testing.T) {
			r, calls := &recorder{TB: t}, 0
			Eventually(r, "the thing", func() error {
				switch calls++; {
				case calls > failures:
					return nil
				case calls == 1:
					return errors.New("not yet")
				}
				return errors.New("still not")
			})
			if r.failure != want || calls < 4 {
				t.Errorf("after %d calls: failure = %q, want %q", calls, r.failure, want)
			}
		})
	}
}
