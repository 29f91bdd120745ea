package release

import (
	"crypto/rand"
	"slices"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// operation is what a change is to Helm, and the second half of its hooks' events.
type operation string

const (
	install   operation = "install"
	upgrade   operation = "upgrade"
	rollback  operation = "rollback"
	uninstall operation = "delete"
)

// phase is how far an operation has come, and the first half of its hooks' events.
type phase string

const (
	pre  phase = "pre"
	post phase = "post"
	done phase = "done"
)

// state is what is remembered of a release. It is stored as JSON, so a field can be added but never renamed.
type state struct {
	Instance  string `json:"instance"`
	Namespace string `json:"namespace"`

	// Revision is .Release.Revision, and 0 until an install begins.
	Revision int `json:"revision"`
	// Input is a digest of the chart and its values, and AppRevision the number of the revision that last had them. Input
	// is empty for a release that was adopted and has not been rendered yet.
	Input       string `json:"input,omitempty"`
	AppRevision int64  `json:"appRevision,omitempty"`
	// NewestChart is the highest version of the chart that has been applied.
	NewestChart string `json:"newestChart,omitempty"`

	progress
	// Canary is set from when a canary's first hook starts until it is promoted or rolled back.
	Canary *canary `json:"canary,omitempty"`
	// DeleteHooks are kept since the chart may be gone when they are needed. Main stands for the objects that they are
	// about: it is the chart's workload, or else its first object.
	DeleteHooks []render.Hook `json:"deleteHooks,omitempty"`
	Main        render.Lookup `json:"main,omitzero"`
	// HookObjects may be left in the cluster by hooks.
	HookObjects []render.Lookup `json:"hookObjects,omitempty"`

	Generated map[string]string `json:"generated,omitempty"`
	// Lookups and ReadsAPIs are what the last render asked for, which spares the next from asking.
	Lookups   []render.Lookup `json:"lookups,omitempty"`
	ReadsAPIs bool            `json:"readsAPIs,omitempty"`
	Frozen    []frozen        `json:"frozen,omitempty"`

	takeover
}

// progress is the current operation's.
type progress struct {
	Operation operation `json:"operation,omitempty"`
	Phase     phase     `json:"phase,omitempty"`
	// OwesInstall is set if an install was changed before its post-install hooks had run. They run with this operation's.
	OwesInstall bool `json:"owesInstall,omitempty"`
	// Attempt is on the objects of this phase's hooks, and tells them from those of earlier ones.
	Attempt string `json:"attempt,omitempty"`
	// Completed are the hooks of this phase that have succeeded.
	Completed []render.Lookup `json:"completed,omitempty"`
	Failure   *failure        `json:"failure,omitempty"`
}

// canary is an operation that has begun while the primary stays at the current revision.
type canary struct {
	Input string `json:"input"`
	progress
}

// failure is a hook that has failed.
type failure struct {
	Hook    render.Lookup `json:"hook"`
	Message string        `json:"message"`
	// CleanedUp is set once the delete policies have been carried out.
	CleanedUp bool `json:"cleanedUp,omitempty"`
	// Retry is set once somebody has asked for that.
	Retry bool `json:"retry,omitempty"`
}

// begin starts the operation that takes the release to an input, and reports whether one was needed.
func (s *state) begin(input string, appRevision int64, isRollback bool) bool {
	if s.Operation != uninstall && s.Revision > 0 && (s.Input == input || s.Input == "") {
		s.Input, s.AppRevision = input, appRevision
		return false
	}
	next := progress{Operation: upgrade, OwesInstall: s.owesInstall()}
	switch {
	case s.Revision == 0, s.Operation == install && s.Phase == pre, s.Operation == uninstall && (s.Phase != pre || s.NewestChart == ""):
		s.Revision, next = 0, progress{Operation: install}
	case isRollback && appRevision != s.AppRevision, appRevision < s.AppRevision:
		next.Operation = rollback
	}
	s.Revision++
	s.Input, s.AppRevision, s.progress, s.AssumeAPIs = input, appRevision, next, false
	s.Lookups = nil
	s.enter(pre)
	if s.Canary != nil && s.Canary.Input == input {
		s.progress = s.Canary.progress
		s.OwesInstall = next.OwesInstall
	}
	s.Canary = nil
	return true
}

// dropCanary starts a rollback if a canary's hooks have run. The revision stays, since the primary never changed.
func (s *state) dropCanary() {
	if s.Canary != nil {
		s.Canary, s.progress = nil, progress{Operation: rollback, OwesInstall: s.owesInstall()}
		s.enter(pre)
	}
}

// moveTo makes a state that was restored into another namespace describe the objects there.
func (s *state) moveTo(namespace string) {
	move := func(id *render.Lookup) {
		if id.Namespace == s.Namespace {
			id.Namespace = namespace
		}
	}
	moveAll := func(ids []render.Lookup) {
		for i := range ids {
			move(&ids[i])
		}
	}
	moveHooks := func(p *progress) {
		moveAll(p.Completed)
		if p.Failure != nil {
			move(&p.Failure.Hook)
		}
	}
	moveAll(s.HookObjects)
	moveAll(s.Lookups)
	moveHooks(&s.progress)
	if s.Canary != nil {
		moveHooks(&s.Canary.progress)
	}
	for i := range s.Pins {
		move(&s.Pins[i].Object)
	}
	for i, f := range s.Frozen {
		move(&s.Frozen[i].Lookup)
		if f.Object != nil && f.Object.GetNamespace() == s.Namespace {
			f.Object.SetNamespace(namespace)
		}
	}
	s.Namespace = namespace
}

func (p *progress) owesInstall() bool {
	return p.Phase != done && (p.Operation == install || p.OwesInstall)
}

func (p *progress) enter(next phase) {
	p.Phase, p.Attempt, p.Completed, p.Failure = next, rand.Text()[:10], nil, nil
	if next == done {
		p.Attempt, p.OwesInstall = "", false
	}
}

func (p *progress) event() string { return string(p.Phase) + "-" + string(p.Operation) }

// current returns the hooks of the current phase.
func (p *progress) current(hooks []render.Hook) []render.Hook {
	if p.Phase == post && p.OwesInstall {
		return hooksFor(hooks, p.event(), "post-install")
	}
	return hooksFor(hooks, p.event())
}

func hooksFor(hooks []render.Hook, events ...string) []render.Hook {
	return slices.DeleteFunc(slices.Clone(hooks), func(h render.Hook) bool {
		return !slices.ContainsFunc(h.Events, func(event string) bool { return slices.Contains(events, event) })
	})
}
