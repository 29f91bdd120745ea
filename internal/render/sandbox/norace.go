//go:build !race

package sandbox

const (
	raceTime   = 1
	raceMemory = 1
)
