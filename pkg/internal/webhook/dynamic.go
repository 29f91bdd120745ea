package webhook

import (
	"slices"
	"sync"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Selection is the part of a hook's registration that can change while it runs. Package admission documents the fields.
type Selection struct {
	None              bool
	NamespaceSelector metav1.LabelSelector
	MatchCondition    string
	First             bool
	// Rules need [Dynamic.SetsRules].
	Rules []Rule
}

// Dynamic passes a hook's selections to the keeper, and reports when they are registered.
type Dynamic struct {
	// OnRegistered may be nil. It must not block.
	OnRegistered func()
	// SetsRules is for a hook whose rules are those of its selections, which never have First.
	SetsRules bool

	mu sync.Mutex
	// wanted is nil before the first Set, and registered before the first pass after that.
	wanted, registered *selectionAt
	// wake is nil if there is no server, as in a table.
	wake func()
}

type selectionAt struct {
	Selection
	since time.Time
}

// Set replaces the selection.
func (d *Dynamic) Set(s Selection) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.wanted != nil && equality.Semantic.DeepEqual(s, d.wanted.Selection) {
		return
	}
	s.NamespaceSelector = *s.NamespaceSelector.DeepCopy()
	d.wanted = &selectionAt{s, time.Now()}
	if d.wake != nil {
		d.wake()
	}
}

// Pending reports whether a server has yet to register the latest selection.
func (d *Dynamic) Pending() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.wake != nil && d.wanted != d.registered
}

// starting reports whether there is a selection, and none has been registered yet.
func (d *Dynamic) starting() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.wanted != nil && d.registered == nil
}

// rules returns those of the latest selection. d may be nil.
func (d *Dynamic) rules() []Rule {
	if d == nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.wanted == nil {
		return nil
	}
	return d.wanted.Rules
}

func (d *Dynamic) attach(wake func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wake = wake
}

// selections are what the dynamic hooks wanted when a pass began. A hook that has not said yet is absent.
type selections map[*Dynamic]*selectionAt

func selectionsOf(hooks []*Hook) selections {
	all := selections{}
	for _, hook := range hooks {
		if d := hook.Dynamic; d != nil {
			d.mu.Lock()
			if d.wanted != nil {
				all[d] = d.wanted
			}
			d.mu.Unlock()
		}
	}
	return all
}

func (all selections) markRegistered() {
	for d, s := range all {
		d.mu.Lock()
		changed := d.registered != s
		d.registered = s
		d.mu.Unlock()
		if changed && d.OnRegistered != nil {
			d.OnRegistered()
		}
	}
}

// apply returns a hook's entry with its selection, and whether that belongs in live. Until a dynamic hook has a
// selection it keeps the registered one, so a replica that is starting does not undo the others' work.
func (all selections) apply(hook *Hook, e entry, live configuration) (_ entry, belongs bool) {
	if hook.Dynamic == nil {
		return e, !live.first
	}
	s := all[hook.Dynamic]
	if s == nil {
		i := slices.IndexFunc(live.entries, func(registered entry) bool { return registered.Name == e.Name })
		if i >= 0 {
			e.NamespaceSelector, e.MatchConditions = live.entries[i].NamespaceSelector, live.entries[i].MatchConditions
			if hook.Dynamic.SetsRules {
				e.Rules = live.entries[i].Rules
			}
		}
		return e, i >= 0
	}
	e.NamespaceSelector = &s.NamespaceSelector
	if s.MatchCondition != "" {
		e.MatchConditions = []registrationv1.MatchCondition{{Name: "selection", Expression: s.MatchCondition}}
	}
	return e, !s.None && live.first == (s.First && hook.Mutating)
}
