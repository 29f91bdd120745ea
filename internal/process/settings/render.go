package settings

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// RenderLimits bound the rendering of components.
type RenderLimits struct {
	// CPU is the processor time of one render.
	CPU time.Duration
	// Memory is one worker's, in bytes.
	Memory int64
	// Output is the size of one component's objects as JSON, and Objects their number.
	Output, Objects int64
	// Workers is the number of worker processes.
	Workers int64
	// Cache is the size of the remembered results, in bytes.
	Cache int64
}

// DefaultRenderLimits are in force where the operator sets none.
func DefaultRenderLimits() RenderLimits {
	return RenderLimits{CPU: 5 * time.Second, Memory: 256 << 20, Output: 8 << 20, Objects: 500, Workers: 2, Cache: 48 << 20}
}

const renderKeys = "render-cpu-time, render-memory, render-output, render-objects, render-workers and render-cache"

// set reads one key, and reports whether it is one of the limits.
func (l *RenderLimits) set(key, text string) (known bool, err error) {
	text = strings.TrimSpace(text)
	quantity := func(into *int64, least, most string) error {
		q, err := resource.ParseQuantity(text)
		if err != nil || q.Cmp(resource.MustParse(least)) < 0 || q.Cmp(resource.MustParse(most)) > 0 {
			return fmt.Errorf("%s: %q is not a quantity from %s to %s", key, text, least, most)
		}
		*into = q.Value()
		return nil
	}
	switch key {
	case "render-cpu-time":
		if l.CPU, err = time.ParseDuration(text); err != nil || l.CPU < 100*time.Millisecond || l.CPU > time.Minute {
			return true, fmt.Errorf("%s: %q is not a duration from 100ms to 1m", key, text)
		}
		return true, nil
	case "render-memory":
		return true, quantity(&l.Memory, "64Mi", "16Gi")
	case "render-output":
		return true, quantity(&l.Output, "1Ki", "256Mi")
	case "render-objects":
		return true, quantity(&l.Objects, "1", "10000")
	case "render-workers":
		// Suspect definitions share one worker, so the others need a second.
		return true, quantity(&l.Workers, "2", "64")
	case "render-cache":
		return true, quantity(&l.Cache, "1Mi", "16Gi")
	}
	return false, nil
}
