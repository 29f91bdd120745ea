package controller_test

import (
	"context"
	"errors"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
)

func TestSharedIsOneForEachProcess(t *testing.T) {
	type pool struct{ life context.Context }
	var got []*pool
	asking := func(name string) controller.Definition {
		return host.Define[controller.Definition](name, func(scope *host.Scope) error {
			p, err := controller.Shared(scope.Context(), func(ctx context.Context) (*pool, error) { return &pool{ctx}, nil })
			got = append(got, p)
			return err
		})
	}
	var hosts [2]*host.Host
	for i := range hosts {
		var err error
		if hosts[i], err = host.New(t.Context(), host.Options{Config: &rest.Config{Host: "http://unused.invalid"}}, asking("a"), asking("b")); err != nil {
			t.Fatal(err)
		}
		defer hosts[i].Stop()
	}
	if got[0] != got[1] || got[2] != got[3] || got[0] == got[2] {
		t.Errorf("two processes of two controllers got %v, want one value for each process", got)
	}
	if hosts[0].Stop(); got[0].life.Err() == nil || got[2].life.Err() != nil {
		t.Error("a value's context does not end with its own process")
	}
	if _, err := controller.Shared(t.Context(), func(context.Context) (*pool, error) { return &pool{}, nil }); !errors.Is(err, host.ErrNoScope) {
		t.Errorf("outside a constructor: got %v", err)
	}
}
