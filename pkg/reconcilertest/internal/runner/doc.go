// Package runner executes one row once, under one schedule of faults.
//
// A [Plan] is a loaded row, which every run reads and none changes. A [Run] plays its phases with these parts, each
// of which uses only those above it:
//   - injector decides which requests fail, and outside does the same for calls to other systems.
//   - wire records the requests of each client, and makes the failures happen.
//   - pump releases watch events one at a time, and moves the fake clock when something waits for it.
//   - processes starts and stops the controllers and the admission handlers.
//   - scheduler reconciles one key at a time until nothing is left to do.
//   - rules checks the end.
package runner

import (
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

type (
	object   = objects.Object
	document = objects.Document
)
