//go:build race

package sandbox

// The race detector's own time and memory are not the template's.
const (
	raceTime   = 10
	raceMemory = 5
)
