package apiserver

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

// Watch describes an open watch.
type Watch struct {
	// Client is the Client.Name of the transport that opened it.
	Client                       string
	Resource                     schema.GroupVersionResource
	Namespace                    string
	LabelSelector, FieldSelector string
	MetadataOnly                 bool
}

// Delivery describes one event released to one watch.
type Delivery struct {
	Watch           Watch
	Type            watch.EventType
	Namespace, Name string
	ResourceVersion int64
}

// HoldEvents turns manual delivery on or off. While it is on, each watch's events queue until they are released.
// Turning it off releases them all.
//
// The initial state that a watch starts with is never held, since it stands for a list. A watch that resumes from a
// resourceVersion has its backlog held, so a lag outlasts a watch's timeout.
func (s *Server) HoldEvents(hold bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.manual = hold
	if !hold {
		s.releaseAll(nil)
	}
}

// ServeStale fills a client's new caches as an API server that is behind would: a watch with initial events, and a
// list at resourceVersion 0, show the state at version. Later changes follow as events. Other reads and all writes see
// the present, since they go to etcd. Version 0 ends that.
func (s *Server) ServeStale(client string, version int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stale[client] = version
}

// cachedVersion is the version at which a client's cache is filled, if it asks for at least atLeast. The caller holds
// the lock.
func (s *Server) cachedVersion(c *call, atLeast int64) int64 {
	return max(cmp.Or(s.stale[c.client.Name], s.version), atLeast)
}

// Held counts the events that are queued for the watches that match. Here and below, a nil match means all watches,
// and match must not call the server.
func (s *Server) Held(match func(Watch) bool) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := 0
	for _, w := range s.holding(match) {
		n += len(w.held)
	}
	return n
}

// ReleaseAll delivers every held event of the watches that match, and returns how many there were.
func (s *Server) ReleaseAll(match func(Watch) bool) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.releaseAll(match)
}

func (s *Server) releaseAll(match func(Watch) bool) int {
	n := 0
	for _, w := range s.holding(match) {
		n += len(w.held)
		w.release(len(w.held))
	}
	return n
}

// ReleaseNext delivers the oldest held event of the watches that match, and reports false if there is none. Watches
// that hold the same change get it in the order of their descriptions, not the order in which they were opened.
func (s *Server) ReleaseNext(match func(Watch) bool) (Delivery, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var first *watcher
	for _, w := range s.holding(match) {
		if first == nil || w.before(first) {
			first = w
		}
	}
	if first == nil {
		return Delivery{}, false
	}
	e := first.held[0]
	first.release(1)
	return Delivery{Watch: first.info, Type: e.kind, Namespace: e.entry.key.namespace, Name: e.entry.key.name, ResourceVersion: e.entry.version}, true
}

func (w *watcher) before(other *watcher) bool {
	if order := cmp.Compare(w.held[0].entry.version, other.held[0].entry.version); order != 0 {
		return order < 0
	}
	return fmt.Sprint(w.info) < fmt.Sprint(other.info)
}

// CloseWatches ends all of one client's watches and discards their undelivered events, as its crash would.
func (s *Server) CloseWatches(client string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropWatchers(func(w *watcher) bool { return w.info.Client == client })
}

func (s *Server) holding(match func(Watch) bool) []*watcher {
	var out []*watcher
	for _, w := range s.watchers {
		if len(w.held) > 0 && (match == nil || match(w.info)) {
			out = append(out, w)
		}
	}
	return out
}
