package apiserver

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
)

type event struct {
	kind  watch.EventType
	entry *entry
}

// watcher is an open watch and the body of its response. Read does all the work, so it needs no goroutine.
type watcher struct {
	server   *Server
	call     *call
	query    *query
	info     Watch
	deadline time.Time // zero for none
	wake     chan struct{}
	unread   []byte // the rest of the event being read

	// Guarded by the server's lock.
	ready, held []event
	ended       bool // nothing more is queued, and the body ends once the queues are empty
}

func (s *Server) watch(c *call) (reply, error) {
	q, err := c.listQuery()
	if err != nil {
		return reply{}, err
	}
	w := &watcher{server: s, call: c, query: q, wake: make(chan struct{}, 1), info: Watch{
		Client: c.client.Name, Resource: c.Resource, Namespace: c.Namespace,
		LabelSelector: q.LabelSelector.String(), FieldSelector: q.FieldSelector.String(), MetadataOnly: c.metadataOnly(),
	}}
	if seconds := ptr.Deref(q.TimeoutSeconds, 0); seconds > 0 {
		w.deadline = time.Now().Add(time.Duration(seconds) * time.Second)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case ptr.Deref(q.SendInitialEvents, q.version == 0):
		if err := s.checkReached(q.version); err != nil {
			return reply{}, err
		}
		version := s.cachedVersion(c, q.version)
		for _, e := range s.selectAt(q, version) {
			w.ready = append(w.ready, event{watch.Added, e})
		}
		if q.SendInitialEvents != nil && q.AllowWatchBookmarks {
			w.ready = append(w.ready, initialEventsEnd(c.res, version))
		}
		for _, past := range s.since(version) {
			w.offer(past, s.manual)
		}
	case q.version != 0:
		for _, past := range s.since(q.version) {
			w.offer(past, s.manual)
		}
	}
	w.ended = s.closed || s.resourceFor(c.Resource) != c.res
	s.watchers = append(s.watchers, w)
	if c.prefersProtobuf() {
		return reply{format: runtime.ContentTypeProtobuf + ";stream=watch", code: http.StatusOK, stream: w}, nil
	}
	return reply{code: http.StatusOK, stream: w}, nil
}

func initialEventsEnd(res *resource, version int64) event {
	obj := &object{}
	obj.SetGroupVersionKind(res.gvk())
	obj.SetResourceVersion(strconv.FormatInt(version, 10))
	obj.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	return event{watch.Bookmark, newEntry(res, obj)}
}

// offer queues what a commit means to this watch, if anything. The caller holds the lock.
func (w *watcher) offer(c commit, hold bool) {
	if w.ended || c.key.GroupResource != w.query.res.storage.GroupResource() || c.version <= w.query.version {
		return
	}
	var e event
	switch was, is := w.query.matches(c.before), w.query.matches(c.after); {
	case was && is:
		e = event{watch.Modified, c.after}
	case is:
		e = event{watch.Added, c.after}
	case was:
		e = event{watch.Deleted, c.before.at(c.version)}
	default:
		return
	}
	w.held = append(w.held, e)
	if !hold {
		w.release(len(w.held))
	}
}

// release lets the client read the oldest n held events. The caller holds the lock.
func (w *watcher) release(n int) {
	w.ready, w.held = append(w.ready, w.held[:n]...), w.held[n:]
	w.signal()
}

func (w *watcher) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// dropWatchers ends watches at once, discarding what their clients have not read. The caller holds the lock.
func (s *Server) dropWatchers(match func(*watcher) bool) {
	s.watchers = slices.DeleteFunc(s.watchers, func(w *watcher) bool {
		if !match(w) {
			return false
		}
		w.ready, w.held, w.ended = nil, nil, true
		w.signal()
		return true
	})
}

func (w *watcher) Close() error {
	w.server.mu.Lock()
	defer w.server.mu.Unlock()
	w.server.dropWatchers(func(other *watcher) bool { return other == w })
	return nil
}

func (w *watcher) Read(p []byte) (int, error) {
	if len(w.unread) == 0 {
		e, err := w.next()
		if err != nil {
			_ = w.Close() // it cannot fail
			return 0, err
		}
		if w.unread, err = w.call.frame(e); err != nil {
			return 0, err
		}
	}
	n := copy(p, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

// frame encodes one event of a stream.
func (c *call) frame(e event) ([]byte, error) {
	if !c.prefersProtobuf() {
		data, err := c.encodeEntry(e.entry)
		return fmt.Appendf(nil, "{\"type\":%q,\"object\":%s}\n", e.kind, data), err
	}
	data, err := c.encodeProtobuf(e.entry)
	if err == nil {
		data, err = (&metav1.WatchEvent{Type: string(e.kind), Object: runtime.RawExtension{Raw: data}}).Marshal()
	}
	if err != nil {
		return nil, err
	}
	var framed bytes.Buffer
	_, err = protobuf.LengthDelimitedFramer.NewFrameWriter(&framed).Write(data)
	return framed.Bytes(), err
}

func (w *watcher) next() (event, error) {
	ctx := w.call.http.Context()
	var timeout <-chan time.Time
	if !w.deadline.IsZero() {
		timer := time.NewTimer(time.Until(w.deadline))
		defer timer.Stop()
		timeout = timer.C
	}
	for ctx.Err() == nil {
		w.server.mu.Lock()
		ready, over := w.ready, w.ended && len(w.held) == 0
		if len(ready) > 0 {
			w.ready = ready[1:]
		}
		w.server.mu.Unlock()
		if len(ready) > 0 {
			return ready[0], nil
		}
		if over {
			return event{}, io.EOF
		}
		select {
		case <-w.wake:
		case <-ctx.Done():
		case <-timeout:
			return event{}, io.EOF
		}
	}
	return event{}, ctx.Err()
}
