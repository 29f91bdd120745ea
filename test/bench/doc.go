// Package bench measures Trimtab beside knative.dev/pkg, controller-runtime and plain client-go, on the real control
// plane. Each contender is a program of its own under internal/contenders, so that none pays for another's globals,
// and its CPU time and requests are its alone. docs/performance.md has the results.
package bench
