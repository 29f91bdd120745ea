package trace

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Logger returns a logger that writes to the stream Logs, from info level up.
func (t *Trace) Logger() *zap.Logger { return zap.New(logCore{LevelEnabler: zap.InfoLevel, trace: t}) }

// logCore writes log lines to a trace.
type logCore struct {
	zapcore.LevelEnabler
	trace  *Trace
	fields []zapcore.Field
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
	c.trace.Add(Logs, strings.TrimSpace(line.String()))
	return nil
}

func (logCore) Sync() error { return nil }
