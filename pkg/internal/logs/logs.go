// Package logs builds a process's zap loggers and retunes them while it runs.
//
// Every controller has a level of its own. A change of level or encoding reaches the loggers already handed out, and
// those derived from them. Only panics and fatal entries carry a stack trace.
package logs

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Logs is the family of loggers of one process. It is safe for concurrent use.
type Logs struct {
	component string
	format    string
	level     zapcore.Level
	out       zapcore.WriteSyncer
	writer    atomic.Pointer[zapcore.Core]
	root      *zap.Logger
	repeats   repeats

	mu     sync.Mutex
	config Config
	levels map[string]zap.AtomicLevel
}

// New returns loggers that write to w. The format, "json" or "console", and the level hold wherever a [Config] is silent.
func New(component string, w io.Writer, format string, level zapcore.Level) (*Logs, error) {
	if err := checkFormat(format); err != nil {
		return nil, fmt.Errorf("log format %q: %w", format, err)
	}
	l := &Logs{
		component: component,
		format:    format,
		level:     level,
		out:       zapcore.Lock(zapcore.AddSync(w)),
		levels:    map[string]zap.AtomicLevel{},
	}
	l.Apply(Config{})
	l.root = l.For(component)
	return l, nil
}

// Root returns the logger of the process itself, named after the component.
func (l *Logs) Root() *zap.Logger { return l.root }

// For returns a logger with the controller's name, whose level follows the key loglevel.CONTROLLER.
func (l *Logs) For(controller string) *zap.Logger {
	l.mu.Lock()
	defer l.mu.Unlock()
	level, ok := l.levels[controller]
	if !ok {
		level = zap.NewAtomicLevelAt(l.levelOf(controller))
		l.levels[controller] = level
	}
	return zap.New(&core{AtomicLevel: level, writer: &l.writer},
		zap.AddStacktrace(zapcore.DPanicLevel), zap.ErrorOutput(l.out)).Named(controller)
}

// Apply replaces the previous Config altogether.
func (l *Logs) Apply(config Config) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.config = config
	writer := zapcore.NewCore(newEncoder(cmp.Or(config.format, l.format)), l.out, zapcore.DebugLevel)
	l.writer.Store(&writer)
	for name, level := range l.levels {
		level.SetLevel(l.levelOf(name))
	}
}

func (l *Logs) levelOf(name string) zapcore.Level {
	for _, key := range []string{name, l.component, everyLogger} {
		if level, ok := l.config.levels[key]; ok {
			return level
		}
	}
	return l.level
}

func newEncoder(format string) zapcore.Encoder {
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime = zapcore.ISO8601TimeEncoder
	config.EncodeDuration = zapcore.StringDurationEncoder
	if format == formatConsole {
		config.EncodeLevel = zapcore.CapitalLevelEncoder
		return zapcore.NewConsoleEncoder(config)
	}
	return zapcore.NewJSONEncoder(config)
}

// core encodes its fields only when it writes, as zap's WithLazy does. That lets the encoding change under existing
// loggers, and makes a derived logger that stays silent nearly free.
type core struct {
	zap.AtomicLevel
	writer *atomic.Pointer[zapcore.Core]
	fields []zapcore.Field
}

func (c *core) With(fields []zapcore.Field) zapcore.Core {
	return &core{AtomicLevel: c.AtomicLevel, writer: c.writer, fields: slices.Concat(c.fields, fields)}
}

func (c *core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c *core) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	all := slices.Concat(c.fields, fields)
	for i, field := range all {
		// zap would add the %+v form of an error, which for some libraries is a stack trace.
		if err, ok := field.Interface.(error); ok && field.Type == zapcore.ErrorType {
			all[i].Interface = plainError{err}
		}
	}
	return (*c.writer.Load()).Write(entry, all)
}

func (c *core) Sync() error { return (*c.writer.Load()).Sync() }

// plainError hides every method but Error.
type plainError struct{ error }
