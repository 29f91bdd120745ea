package loop

import (
	"errors"
	"strings"
	"time"
	"unicode"

	"go.uber.org/zap"
)

const (
	// remindAfter is how long a failure that keeps coming stays out of the log and the Events.
	remindAfter = 15 * time.Minute
	// maxWordings is how many errors of one streak of retries are told in that time. One with a generated name or a
	// request's ID in it reads differently each time.
	maxWordings = 3
	// longStale is the number of retries after which a wait for something to catch up is no longer routine. With the
	// default backoff it is reached in under three minutes.
	longStale = 14
)

// complaint is what has been told of a key's failure.
type complaint struct {
	gist string
	// since is when the period began in which wordings have been told.
	since    time.Time
	wordings int
}

// note reports whether a failure is worth telling.
func (c *complaint) note(err error, trigger Trigger) bool {
	said := gist(err.Error())
	if time.Since(c.since) >= remindAfter || said != c.gist && trigger.Reason != Retry {
		*c = complaint{since: time.Now()}
	} else if said == c.gist || c.wordings == maxWordings {
		return false
	}
	c.gist = said
	c.wordings++
	return true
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

func (l *Loop) log(run *Run, report *Report, news bool) {
	e, log := run.entry, l.env.Logger
	if entry := log.Check(zap.DebugLevel, "Reconciled"); entry != nil {
		entry.Write(zap.Stringer("key", e.key), zap.Stringer("trigger", report.Trigger), zap.Stringer("result", report.Result),
			zap.Duration("took", report.Took), zap.Int("writes", len(run.writes)), zap.Error(report.Err))
	}
	switch {
	case news:
		fields := []zap.Field{zap.Stringer("key", e.key), zap.Stringer("result", report.Result), zap.Error(report.Err)}
		if e.current.failures > 0 {
			fields = append(fields, zap.Int("failures", e.current.failures+1))
		}
		if p, ok := errors.AsType[*panicError](report.Err); ok {
			fields = append(fields, zap.ByteString("stack", p.stack))
		}
		log.Error("Reconcile failed", fields...)
	case report.Result.Failed():
	case report.Backoff && e.current.failures == longStale:
		log.Warn("Reconcile is still waiting", zap.Stringer("key", e.key), zap.Error(report.Err))
	case !report.Backoff && e.complaint.wordings > 0:
		log.Info("Reconcile succeeded again", zap.Stringer("key", e.key))
		e.complaint = complaint{}
	}
}
