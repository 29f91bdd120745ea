// Package trace records one run of a row: its requests, the lines that expectations search, its story in words, and
// the rules that it broke.
package trace

import (
	"fmt"
	"slices"
	"sync"
)

// Stream is a sort of line that expectations search.
type Stream int

// The streams.
const (
	Events Stream = iota
	Errors
	Requeues
	Logs
	Warnings
	streams
)

// Mark is a moment in a trace. The zero value is its start.
type Mark struct {
	requests, story int
	lines           [streams]int
}

// Trace is what happened, oldest first. It is safe for concurrent use, and the zero value is empty.
type Trace struct {
	mu       sync.Mutex
	requests []Request
	counts   map[string]int
	lines    [streams][]string
	story    []string
}

// Mark returns the present moment.
func (t *Trace) Mark() Mark {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := Mark{requests: len(t.requests), story: len(t.story)}
	for stream, lines := range t.lines {
		m.lines[stream] = len(lines)
	}
	return m
}

// Number gives a request that is about to be sent its Occurrence.
func (t *Trace) Number(q *Request) {
	slug := q.Slug()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[slug]++
	q.Occurrence = t.counts[slug]
}

// Record adds a request that has been answered. The story leaves out an API read that has no outcome to tell of.
func (t *Trace) Record(q Request, outcome string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests = append(t.requests, q)
	if q.Write || q.Call != "" || outcome != "" {
		t.story = append(t.story, "    "+q.String()+outcome)
	}
}

// Requests returns those since a mark. They must not be changed.
func (t *Trace) Requests(since Mark) []Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clip(t.requests[since.requests:])
}

// Add appends a line to a stream.
func (t *Trace) Add(stream Stream, line string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines[stream] = append(t.lines[stream], line)
}

// Lines returns those of a stream since a mark. They must not be changed.
func (t *Trace) Lines(stream Stream, since Mark) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clip(t.lines[stream][since.lines[stream]:])
}

// Tellf adds a line to the story.
func (t *Trace) Tellf(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.story = append(t.story, line)
}

// TellAt puts a line into the story above all that was told since a mark.
func (t *Trace) TellAt(m Mark, line string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.story = slices.Insert(t.story, m.story, line)
}

// Untell removes from the story all that was told since a mark.
func (t *Trace) Untell(since Mark) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.story = t.story[:since.story]
}

// Story returns the run in words.
func (t *Trace) Story() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.story)
}
