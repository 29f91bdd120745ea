package kube

import (
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
)

func TestEachWarningIsLoggedOnce(t *testing.T) {
	var logged []string
	ctx := logr.NewContext(t.Context(), funcr.New(func(_, line string) { logged = append(logged, line) }, funcr.Options{}))
	var w warnings
	for _, text := range []string{"deprecated", "unknown field", "deprecated"} {
		w.HandleWarningHeaderWithContext(ctx, 299, "", text)
	}
	if len(logged) != 2 {
		t.Errorf("logged %q, want two lines", logged)
	}
}
