package sharedmain

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/pprof"
	"strings"
	"time"

	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// keyReply is what the debug endpoint tells of a key.
type keyReply struct {
	Key          string    `json:"key"`
	State        string    `json:"state"`
	LastTrigger  string    `json:"lastTrigger,omitempty"`
	LastRun      time.Time `json:"lastRun,omitzero"`
	LastDuration string    `json:"lastDuration,omitempty"`
	LastResult   string    `json:"lastResult,omitempty"`
	LastError    string    `json:"lastError,omitempty"`
	Failures     int       `json:"failures,omitempty"`
	NextRetry    time.Time `json:"nextRetry,omitzero"`
	NextReason   string    `json:"nextReason,omitempty"`
	Dependencies []string  `json:"dependencies,omitempty"`
}

func replyFor(s *loop.KeyStatus, dependencies []string) keyReply {
	r := keyReply{
		Key: cache.NamespacedNameAsObjectName(s.Key).String(), State: string(s.State), Failures: s.Failures,
		NextRetry: s.Next, NextReason: string(s.NextReason), Dependencies: dependencies,
	}
	if last := &s.Last; !last.Started.IsZero() {
		r.LastTrigger, r.LastRun, r.LastDuration, r.LastResult = last.Trigger.String(), last.Started, last.Took.String(), last.Result.String()
		if last.Result.Failed() || last.Backoff {
			r.LastError = last.Err.Error()
		}
	}
	return r
}

func (p *process) debugRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	mux.HandleFunc("GET /debug/keys/{controller}", p.debugKeys)
	mux.HandleFunc("GET /debug/keys/{controller}/{key...}", p.debugKeys)
	mux.HandleFunc("GET /debug/{$}", func(w http.ResponseWriter, _ *http.Request) { p.debugIndex(w, http.StatusOK) })
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { p.debugIndex(w, http.StatusNotFound) })
	return mux
}

func (p *process) debugIndex(w http.ResponseWriter, code int) {
	var text strings.Builder
	text.WriteString("Try one of:\n")
	for _, s := range p.host.Scopes {
		if s.Loop != nil {
			fmt.Fprintf(&text, "/debug/keys/%s\n/debug/keys/%[1]s/NAMESPACE/NAME\n", s.Name)
		}
	}
	writeText(w, code, text.String()+"/debug/pprof/\n")
}

func (p *process) debugKeys(w http.ResponseWriter, r *http.Request) {
	scope := p.controller(r.PathValue("controller"))
	if scope == nil {
		p.debugIndex(w, http.StatusNotFound)
		return
	}
	l := scope.Loop
	if r.PathValue("key") == "" {
		keys := l.Keys()
		replies := make([]keyReply, len(keys))
		for i := range keys {
			replies[i] = replyFor(&keys[i], nil)
		}
		writeJSON(w, replies)
		return
	}
	name, err := cache.ParseObjectName(r.PathValue("key"))
	status, dependencies, ok := l.Inspect(name.AsNamespacedName())
	if err != nil || !ok {
		writeText(w, http.StatusNotFound, fmt.Sprintf("%s has no key %q here: the object does not exist, or another replica leads it\n", l.Name(), r.PathValue("key")))
		return
	}
	writeJSON(w, replyFor(&status, dependencies))
}

func writeJSON[T keyReply | []keyReply](w http.ResponseWriter, reply T) {
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(reply)
}
