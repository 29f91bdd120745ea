package logs

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	// maxVerbosity stays below the levels at which client-go prints requests, whose bodies may hold Secrets.
	maxVerbosity = 4
	quietPeriod  = 5 * time.Minute
	// maxRemembered bounds the memory that ever-different messages can take.
	maxRemembered = 1024
)

// Logr returns the logger to route klog into, named client-go. Its information is logged at debug level, and an
// identical error or warning at most once in five minutes.
func (l *Logs) Logr() logr.Logger {
	return logr.New(sink{logger: l.For("client-go"), repeats: &l.repeats})
}

type sink struct {
	logger  *zap.Logger
	repeats *repeats
	values  []any
}

func (sink) Init(logr.RuntimeInfo) {}

func (s sink) Enabled(verbosity int) bool {
	if verbosity == 0 {
		return s.logger.Core().Enabled(zapcore.WarnLevel)
	}
	return verbosity <= maxVerbosity && s.logger.Core().Enabled(zapcore.DebugLevel)
}

func (s sink) Info(verbosity int, message string, values ...any) {
	// logr has no warning level: client-go marks warnings, the API server's among them, in the text.
	if warning, ok := strings.CutPrefix(message, "Warning: "); ok && verbosity == 0 {
		s.write(zapcore.WarnLevel, warning, values)
		return
	}
	s.write(zapcore.DebugLevel, message, values)
}

func (s sink) Error(err error, message string, values ...any) {
	if err != nil {
		values = append([]any{"error", err}, values...)
	}
	s.write(zapcore.ErrorLevel, message, values)
}

func (s sink) WithValues(values ...any) logr.LogSink {
	s.values = slices.Concat(s.values, values)
	return s
}

func (s sink) WithName(name string) logr.LogSink {
	s.logger = s.logger.Named(name)
	return s
}

func (s sink) write(level zapcore.Level, message string, values []any) {
	if !s.logger.Core().Enabled(level) {
		return
	}
	values = slices.Concat(s.values, values)
	if level > zapcore.DebugLevel && !s.repeats.admit(fmt.Sprint(s.logger.Name(), message, values)) {
		return
	}
	var fields []zap.Field
	for pair := range slices.Chunk(values, 2) {
		value := pair[len(pair)-1]
		if marshaler, ok := value.(logr.Marshaler); ok {
			value = marshaler.MarshalLog()
		}
		fields = append(fields, zap.Any(fmt.Sprint(pair[0]), value))
	}
	s.logger.Log(level, strings.TrimSpace(message), fields...)
}

// repeats remembers when each message was last written.
type repeats struct {
	mu      sync.Mutex
	written map[string]time.Time
}

func (r *repeats) admit(message string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if at, ok := r.written[message]; ok && time.Since(at) < quietPeriod {
		return false
	}
	if r.written == nil || len(r.written) >= maxRemembered {
		r.written = map[string]time.Time{}
	}
	r.written[message] = time.Now()
	return true
}
