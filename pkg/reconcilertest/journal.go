package reconcilertest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap/zapcore"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// request is one request that a controller made for a reconcile, or any write of its process.
type request struct {
	verb string
	// target has "*" for the end of a generated name.
	target      identity
	subresource string
	write       bool
	// occurrence counts the requests of a run that read the same, from one.
	occurrence int
	accepted   bool
}

func (q request) String() string {
	local := q.target
	local.cluster = ""
	text := strings.TrimSpace(q.verb + " " + local.String() + " " + q.subresource)
	if q.target.cluster != "" {
		text += " in cluster " + q.target.cluster
	}
	return text
}

func writesOf(requests []request) (writes []string) {
	for _, q := range requests {
		if q.write {
			writes = append(writes, q.String())
		}
	}
	return writes
}

// history is what happened, oldest first.
type history struct {
	requests                                 []request
	events, errors, requeues, logs, warnings []string
}

// mark is a moment in a history.
type mark struct{ requests, events, errors, requeues, logs, warnings int }

// sighting is an object that was written at some time.
type sighting struct {
	identity
	generateName string
}

// journal records a run. It is safe for concurrent use.
type journal struct {
	mu sync.Mutex
	history
	// story is the run in words.
	story    []string
	findings []finding
	counts   map[string]int
	seen     map[types.UID]sighting
	uids     map[identity]types.UID
	// heartbeats holds the Leases that are kept outside any reconcile.
	heartbeats map[identity]bool
	// written holds the resources of each cluster that got a write.
	written map[string][]schema.GroupVersionResource
}

// finding is one broken rule.
type finding struct {
	rule Rule
	text string
}

func (j *journal) update(f func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	f()
}

func (j *journal) add(list *[]string, line string) { j.update(func() { *list = append(*list, line) }) }

func (j *journal) tell(format string, args ...any) { j.add(&j.story, fmt.Sprintf(format, args...)) }

func (j *journal) mark() mark {
	j.mu.Lock()
	defer j.mu.Unlock()
	return mark{len(j.requests), len(j.events), len(j.errors), len(j.requeues), len(j.logs), len(j.warnings)}
}

func (j *journal) since(m mark) history {
	j.mu.Lock()
	defer j.mu.Unlock()
	return history{
		j.requests[m.requests:], j.events[m.events:], j.errors[m.errors:], j.requeues[m.requeues:], j.logs[m.logs:], j.warnings[m.warnings:],
	}
}

// count returns which occurrence of a request this is.
func (j *journal) count(q request) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.counts[q.String()]++
	return j.counts[q.String()]
}

func (j *journal) saw(id identity, uid types.UID, generateName string) {
	j.update(func() { j.seen[uid], j.uids[id] = sighting{id, generateName}, uid })
}

func (j *journal) wrote(cluster string, resource schema.GroupVersionResource) {
	j.update(func() {
		if !slices.Contains(j.written[cluster], resource) {
			j.written[cluster] = append(j.written[cluster], resource)
		}
	})
}

// uidOf returns the UID of the last object that had a name.
func (j *journal) uidOf(id identity) types.UID {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.uids[id]
}

func (j *journal) sighting(uid types.UID) (sighting, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	s, ok := j.seen[uid]
	return s, ok
}

// logCore writes log lines to a journal.
type logCore struct {
	zapcore.LevelEnabler
	journal *journal
	fields  []zapcore.Field
}

func (c logCore) With(fields []zapcore.Field) zapcore.Core {
	c.fields = slices.Concat(c.fields, fields)
	return c
}

func (c logCore) Check(e zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(e.Level) {
		return checked.AddCore(e, c)
	}
	return checked
}

func (c logCore) Write(e zapcore.Entry, fields []zapcore.Field) error {
	encoder := zapcore.NewMapObjectEncoder()
	for _, field := range slices.Concat(c.fields, fields) {
		field.AddTo(encoder)
	}
	var line strings.Builder
	fmt.Fprintf(&line, "%s %s: %s ", e.Level, e.LoggerName, e.Message)
	out := json.NewEncoder(&line)
	out.SetEscapeHTML(false)
	if len(encoder.Fields) > 0 && out.Encode(encoder.Fields) != nil {
		fmt.Fprint(&line, encoder.Fields)
	}
	c.journal.add(&c.journal.logs, strings.TrimSpace(line.String()))
	return nil
}

func (logCore) Sync() error { return nil }
