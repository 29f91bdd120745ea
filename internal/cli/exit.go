package cli

import (
	"errors"
	"fmt"
	"io"
)

const (
	exitOK       = 0
	exitFinding  = 1
	exitUnusable = 2
)

// findingError means that a command did its work and the answer is no. Any
// other error means that it could not, and exits with 2.
type findingError struct{ error }

func (e findingError) Unwrap() error { return e.error }

// findingf returns an error that exits with 1.
func findingf(format string, args ...any) error {
	return findingError{fmt.Errorf(format, args...)}
}

// errFinding exits with 1 and adds nothing to what the command has printed.
var errFinding = findingf("")

// reportExit prints err, one line for each cause, and returns the exit code.
func reportExit(stderr io.Writer, err error) int {
	if err == nil {
		return exitOK
	}
	if err.Error() != "" {
		for _, cause := range causes(err) {
			_, _ = fmt.Fprintln(stderr, "error:", terminalSafe(cause.Error()))
		}
	}
	if errors.As(err, &findingError{}) {
		return exitFinding
	}
	return exitUnusable
}

// causes undoes errors.Join. It keeps whole an error that has words of its own.
func causes(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || len(joined.Unwrap()) == 0 || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return []error{err}
	}
	var all []error
	for _, inner := range joined.Unwrap() {
		all = append(all, causes(inner)...)
	}
	return all
}
