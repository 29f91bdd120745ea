package webhook

import (
	"sync"

	"go.uber.org/zap"
)

// problems says why the server, or a single hook or converter, is not registered. It logs each new cause once.
type problems struct {
	logger *zap.Logger

	mu     sync.Mutex
	server error
	logged string
	// parts is keyed by a hook's name, or by a converter's kind, which has a capital letter.
	parts map[string]error
}

// reportServer keeps a server that was registered ready through a failure to check on it: otherwise a hiccup of the API
// server would take every replica out of the Service at once.
func (p *problems) reportServer(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil || p.server != nil || refusedWrite(err) {
		p.server = err
	}
	switch {
	case err == nil && p.logged != "":
		p.logged = ""
		p.logger.Info("The webhook's certificates and registration are up to date")
	case err != nil && p.logged != err.Error():
		p.logged = err.Error()
		p.logger.Warn("Cannot update the webhook's certificates and registration; retrying", zap.Error(err))
	}
}

func (p *problems) reportPart(name string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := p.parts[name]; err != nil && (last == nil || last.Error() != err.Error()) {
		p.logger.Warn("Cannot register a webhook; retrying", zap.String("handler", name), zap.Error(err))
	}
	p.parts[name] = err
}

func (p *problems) ofServer() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.server
}

func (p *problems) ofPart(name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.parts[name]
}
