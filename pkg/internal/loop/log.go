package loop

import (
	"errors"
	"strings"
	"time"
	"unicode"

	"go.uber.org/zap"
)

// remindAfter is how long an error that keeps coming stays out of the log.
const remindAfter = 15 * time.Minute

// complaint is the last error logged for a key.
type complaint struct {
	gist    string
	at      time.Time
	repeats int
}

// gist drops the numbers from a message, so that a port, a version or a time does not make an old error look new.
func gist(message string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return -1
		}
		return r
	}, message)
}

func (l *Loop) log(e *entry, report *Report, writes int) {
	log := l.env.Logger
	if entry := log.Check(zap.DebugLevel, "Reconciled"); entry != nil {
		entry.Write(zap.Stringer("key", e.key), zap.Stringer("trigger", report.Trigger), zap.Stringer("result", report.Result),
			zap.Duration("took", report.Took), zap.Int("writes", writes), zap.Error(report.Err))
	}
	if !report.Result.Failed() {
		if !e.complaint.at.IsZero() && !report.Backoff {
			log.Info("Reconcile succeeded again", zap.Stringer("key", e.key))
			e.complaint = complaint{}
		}
		return
	}

	said := gist(report.Err.Error())
	if said == e.complaint.gist && time.Since(e.complaint.at) < remindAfter {
		e.complaint.repeats++
		return
	}
	fields := []zap.Field{zap.Stringer("key", e.key), zap.Stringer("result", report.Result), zap.Error(report.Err)}
	if said == e.complaint.gist {
		fields = append(fields, zap.Int("repeats", e.complaint.repeats))
	}
	if p, ok := errors.AsType[*panicError](report.Err); ok {
		fields = append(fields, zap.ByteString("stack", p.stack))
	}
	log.Error("Reconcile failed", fields...)
	e.complaint = complaint{gist: said, at: time.Now()}
}
