package kubeversion

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestFollowsAnUpgrade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var serves string
		asked := 0
		c := &Cache{ask: func(context.Context) ([]byte, error) {
			if asked++; serves == "" {
				return nil, errors.New("down")
			}
			return []byte(`{"gitVersion": "` + serves + `"}`), nil
		}}
		for i, step := range []struct {
			after        time.Duration
			serves, want string
			asked        int
		}{
			{0, "", "", 1},
			{0, "v1.35.0", "v1.35.0", 2},
			{maxAge - time.Second, "v1.36.0", "v1.35.0", 2},
			{time.Second, "v1.36.0", "v1.36.0", 3},
			{maxAge, "", "v1.36.0", 4},
			{time.Second, "", "v1.36.0", 4},
		} {
			time.Sleep(step.after)
			serves = step.serves
			if got, err := c.Get(t.Context()); got != step.want || (err != nil) != (step.want == "") || asked != step.asked {
				t.Errorf("step %d: got %q, %v after %d requests, want %q after %d", i, got, err, asked, step.want, step.asked)
			}
		}
	})
}
