package cli

import (
	"strings"
	"testing"
)

// outcome is what a user sees of one run.
type outcome struct {
	Code           int
	Stdout, Stderr string
}

func runTrimtab(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	code := Run(t.Context(), args, Streams{In: strings.NewReader(stdin), Out: &stdout, Err: &stderr})
	return outcome{code, stdout.String(), stderr.String()}
}
