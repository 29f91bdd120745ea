package sharedmain

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
)

func (p *process) probeRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", p.withChecks(true, p.liveness))
	mux.HandleFunc("GET /readyz", p.withChecks(false, func(w http.ResponseWriter, _ *http.Request) {
		if report, ready := p.readiness(); ready {
			writeText(w, http.StatusOK, report)
		} else {
			writeText(w, http.StatusServiceUnavailable, report)
		}
	}))
	return mux
}

// liveness fails only for what a restart fixes.
func (p *process) liveness(w http.ResponseWriter, _ *http.Request) {
	for _, s := range p.host.Scopes {
		if s.Loop == nil {
			continue
		}
		if err := s.Loop.Stuck(); err != nil {
			writeText(w, http.StatusInternalServerError, fmt.Sprintf("%s: %v\n", s.Name, err))
			return
		}
	}
	writeText(w, http.StatusOK, "ok\n")
}

// withChecks fails a probe if one of the adapted programs' own health checks does.
func (p *process) withChecks(liveness bool, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		var failed strings.Builder
		for _, s := range p.host.Scopes {
			for _, check := range s.Checks {
				if check.Liveness != liveness {
					continue
				}
				if err := check.Check(req); err != nil {
					fmt.Fprintf(&failed, "%s: the check %s failed: %v\n", s.Name, check.Name, err)
				}
			}
		}
		if failed.Len() > 0 {
			writeText(w, http.StatusServiceUnavailable, failed.String())
			return
		}
		next(w, req)
	}
}

// readiness gives a line for each part of the process. A replica that leads nothing is ready: it is ready to take over.
func (p *process) readiness() (report string, ready bool) {
	if p.stopping.Load() {
		return "draining\n", false
	}
	var lines strings.Builder
	// stuck parts need a person, and the others that are not ready need only time.
	var stuck, starting, admitting bool
	line := func(name string, err error, needsPerson bool) {
		if err == nil {
			fmt.Fprintf(&lines, "%s: ok\n", name)
			return
		}
		fmt.Fprintf(&lines, "%s: %v\n", name, err)
		stuck, starting = stuck || needsPerson, starting || !needsPerson
	}
	for _, s := range p.host.Scopes {
		if s.Dormant() {
			fmt.Fprintf(&lines, "%s: optional, and not running: %v\n", s.Name, s.Optional.Problem())
			continue
		}
		unregistered := p.unregistered(s)
		err := cmp.Or(s.Ready(), unregistered)
		// A converter needs no cache, and caches of its kind cannot fill until the Service leads to it.
		admitting = admitting || len(s.Hooks) > 0 && err == nil || len(s.Converters) > 0 && unregistered == nil
		line(s.Name, err, unregistered != nil || s.Blocked() || p.mayAwaitConversion(s))
	}
	if p.leader != nil && p.flags.leaderElect {
		line("leader election", p.leader.Problem(), true)
	}
	if p.webhook != nil {
		line("webhook server", p.webhook.Problem(), false)
	}
	// An unready pod leaves its Service, which would take the working handlers down with the stuck part.
	return lines.String(), !starting && (!stuck || admitting && p.flags.service != "")
}

func writeText(w http.ResponseWriter, code int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	_, _ = io.WriteString(w, text)
}
