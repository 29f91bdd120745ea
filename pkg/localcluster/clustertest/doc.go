// Package clustertest shares a real control plane among the tests of a package.
//
// A cluster starts when the first test asks for it, so tests that need none pay
// nothing, and stops when the last test has run. Tests that ask for one are
// skipped under go test -short and never otherwise: a cluster that cannot start
// fails them.
package clustertest
