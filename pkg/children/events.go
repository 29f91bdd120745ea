package children

import (
	"context"
	"maps"
	"slices"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/apply"
	"github.com/trimtab-dev/trimtab/pkg/message"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// The reasons of the Events on an owner, and how their messages begin.
const (
	reasonAdopted  = "Adopted"
	reasonReplaced = "Replaced"
	reasonRepaired = "Repaired"
	reasonPruned   = "Pruned"
	reasonRetained = "Retained"
)

// A reconcile sends few Events, so past maxSingleEvents of a reason, one names up to maxNames children.
const maxSingleEvents, maxNames = 3, 12

// events has what to say of each child, by reason.
type events map[string][]string

func (e *events) add(reason, text string) {
	put((*map[string][]string)(e), reason, append((*e)[reason], text))
}

func (e *events) applied(child func() string, r *apply.Result) {
	if r.Adopted {
		e.add(reasonAdopted, child())
	}
	if r.Action == apply.Replace {
		e.add(reasonReplaced, child()+", since an immutable field changed")
	}
	if len(r.Repaired) > 0 && r.Contested == 0 {
		text := child() + ": " + message.Join(r.Repaired, ", ", 3)
		if r.History.Manager != "" {
			text += ", changed by " + r.History.Manager
		}
		e.add(reasonRepaired, text)
	}
	if len(r.Removed) > 0 {
		e.add(reasonRepaired, child()+": removed "+message.Join(r.Removed, ", ", 3)+", which made it invalid")
	}
}

func (e *events) send(ctx context.Context) {
	if len(*e) == 0 {
		return
	}
	for _, reason := range slices.Sorted(maps.Keys(*e)) {
		texts := (*e)[reason]
		if len(texts) > maxSingleEvents {
			texts = []string{message.Join(texts, "; ", maxNames)}
		}
		for _, text := range texts {
			reconciler.Eventf(ctx, reason, "%s %s", reason, text)
		}
	}
	*e = nil
}
