// Package proof holds small controllers with one classic bug each, and shows three things of each with one story:
//
//   - The bug passes a one-shot test. For controller-runtime's style that is one Reconcile for each state of the story
//     against its fake client. For Knative's style and the native one it is the harness's single pass with every rule
//     waived, which checks what a TableTest does: the row's own expectations.
//   - The harness catches it, by a named rule and under a named schedule.
//   - The corrected twin passes with exploration on and no waiver.
//
// `go test -v` prints each report. The package has only tests.
package proof
