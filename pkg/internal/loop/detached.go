package loop

import "k8s.io/client-go/tools/record"

// Record sends the Events that f records at once, for those that belong to no reconcile.
func (l *Loop) Record(f func(record.EventRecorder)) {
	run := &Run{entry: &entry{loop: l}, term: &term{}, parent: l.ctx}
	f(recorder{run})
	run.sendEvents()
}
