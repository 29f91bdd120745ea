package loop

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// Leader work that fails starts again after a pause that doubles between these.
const (
	minRestartPause = time.Second
	maxRestartPause = time.Minute
)

// SetLeaderWork gives the functions that run on one replica at a time. Call it before the first [Loop.Lead].
func (l *Loop) SetLeaderWork(work []func(context.Context) error) { l.leaderWork = work }

// startLeaderWork does nothing unless the term is for the one bucket that has the controller's own name.
func (l *Loop) startLeaderWork(t *term) {
	if len(l.leaderWork) == 0 || !t.bucket.Has(Key{Name: l.env.Name}) {
		return
	}
	ctx := context.WithValue(t.waits, kube.CallerKey{}, leaderWriter{l, t})
	for _, work := range l.leaderWork {
		t.runs.Go(func() { l.keepRunning(ctx, work) })
	}
}

func (l *Loop) keepRunning(ctx context.Context, work func(context.Context) error) {
	for pause := minRestartPause; ctx.Err() == nil; pause = min(2*pause, maxRestartPause) {
		began := time.Now()
		err := recovering(work, ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		if time.Since(began) > maxRestartPause {
			pause = minRestartPause
		}
		fields := []zap.Field{zap.Duration("retryAfter", pause), zap.Error(err)}
		if p, ok := errors.AsType[*panicError](err); ok {
			fields = append(fields, zap.ByteString("stack", p.stack))
		}
		l.env.Logger.Error("Leader work failed", fields...)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// leaderWriter is the [kube.Writer] of leader work, whose writes are refused after its term and not waited for.
type leaderWriter struct {
	loop *Loop
	term *term
}

func (w leaderWriter) Controller() string { return w.loop.env.Name }
func (w leaderWriter) MayWrite() error    { return w.term.mayWrite() }
func (leaderWriter) Wrote(kube.Write)     {}
