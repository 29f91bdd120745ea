package kube

import (
	"context"
	"sync"

	"k8s.io/client-go/rest"
)

// maxWarnings bounds how many different warnings are remembered. At that number, they are all forgotten.
const maxWarnings = 1000

// warnings logs each of the server's warnings once. That of a deprecated kind comes again with every new watch.
type warnings struct {
	mu   sync.Mutex
	seen map[string]bool
}

func (w *warnings) HandleWarningHeaderWithContext(ctx context.Context, code int, agent, text string) {
	w.mu.Lock()
	seen := w.seen[text]
	if w.seen == nil || !seen && len(w.seen) == maxWarnings {
		w.seen = map[string]bool{}
	}
	w.seen[text] = true
	w.mu.Unlock()
	if !seen {
		rest.WarningLogger{}.HandleWarningHeaderWithContext(ctx, code, agent, text)
	}
}
