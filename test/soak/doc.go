// Package soak runs the real controller and webhook processes on a real control plane, under churn and faults.
//
// Every fault shows that it took effect. After it, the cluster must reach a state that the test works out from its own
// record of what it asked for. The seed fixes the changes and the faults' choices, but not how they interleave. It
// needs Linux.
package soak
