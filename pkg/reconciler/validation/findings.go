package validation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trimtab-dev/trimtab/pkg/admission"
)

// most is how many faults, and how many warnings, an answer lists.
const most = 10

// findings are the faults that refuse an object, and the warnings that do not.
type findings struct{ faults, warnings []string }

func (f *findings) refuse(format string, args ...any) {
	f.faults = appendNew(f.faults, format, args...)
}

func (f *findings) warn(format string, args ...any) {
	f.warnings = appendNew(f.warnings, format, args...)
}

func appendNew(lines []string, format string, args ...any) []string {
	if line := fmt.Sprintf(format, args...); !slices.Contains(lines, line) {
		return append(lines, line)
	}
	return lines
}

func (f findings) answer(ctx context.Context) error {
	for _, warning := range first(f.warnings) {
		// The API server drops a warning that has a control character.
		admission.Warnf(ctx, "%s", strings.Join(strings.Fields(warning), " "))
	}
	if len(f.faults) > 0 {
		return admission.Denyf("%s", strings.Join(first(f.faults), "; "))
	}
	return nil
}

func first(lines []string) []string {
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most:most], fmt.Sprintf("and %d more", len(lines)-most))
}

// confirmed checks against the caches, and again against the server if that found anything. One `kubectl apply` sends a
// definition and its user faster than a cache follows.
func confirmed(ctx context.Context, check func(live bool) findings) findings {
	cached := check(false)
	if len(cached.faults)+len(cached.warnings) == 0 || ctx.Err() != nil {
		return cached
	}
	live := check(true)
	if ctx.Err() != nil && len(live.faults) == 0 {
		return cached
	}
	return live
}

var errSlow = errors.New("it took longer than admission may")

// inTime returns when ctx ends, whether or not f does.
func inTime(ctx context.Context, f func() error) error {
	if ctx.Err() != nil {
		return errSlow
	}
	done := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- fmt.Errorf("panic: %v", cause)
			}
		}()
		done <- f()
	}()
	select {
	case err := <-done:
		if errors.Is(err, context.DeadlineExceeded) {
			return errSlow
		}
		return err
	case <-ctx.Done():
		return errSlow
	}
}
