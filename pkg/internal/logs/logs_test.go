package logs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

func newLogs(t *testing.T, level zapcore.Level) (*Logs, *bytes.Buffer) {
	t.Helper()
	out := &bytes.Buffer{}
	l, err := New("shop", out, "json", level)
	if err != nil {
		t.Fatal(err)
	}
	return l, out
}

func apply(t *testing.T, l *Logs, data map[string]string) {
	t.Helper()
	config, err := Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	l.Apply(config)
}

// wantEntries consumes the output and compares it, less the timestamps.
func wantEntries(t *testing.T, out *bytes.Buffer, want ...map[string]string) {
	t.Helper()
	var got []map[string]string
	for decoder := json.NewDecoder(out); decoder.More(); {
		var entry map[string]string
		if err := decoder.Decode(&entry); err != nil {
			t.Fatal(err)
		}
		delete(entry, "ts")
		got = append(got, entry)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("entries (-want +got):\n%s", diff)
	}
}

func TestLevelsFollowTheConfig(t *testing.T) {
	l, _ := newLogs(t, zapcore.WarnLevel)
	web, db := l.For("web").With(zap.String("key", "a")), l.For("db")
	for _, step := range []struct {
		data map[string]string
		want string // root, web, db, and a logger made afterwards
	}{
		{nil, "warn warn warn warn"},
		{map[string]string{"loglevel.web": " DEBUG\r\n", "loglevel.late": "info"}, "warn debug warn info"},
		{map[string]string{"loglevel.web": "debug", "loglevel.shop": "error", zapKey: `{"level":"info"}`}, "error debug error error"},
		{map[string]string{"loglevel.web": "", zapKey: "\ufeff{\"level\": \"info\", \"sampling\": {}}\n"}, "info info info info"},
		{map[string]string{"_example": "loglevel.web: loud"}, "warn warn warn warn"},
	} {
		apply(t, l, step.data)
		if got := fmt.Sprint(l.Root().Level(), web.Level(), db.Level(), l.For("late").Level()); got != step.want {
			t.Errorf("with %q: levels are %q, want %q", step.data, got, step.want)
		}
	}
}

func TestEncodingChangesUnderExistingLoggers(t *testing.T) {
	l, out := newLogs(t, zapcore.InfoLevel)
	web := l.For("web").With(zap.String("key", "a"))
	apply(t, l, map[string]string{zapKey: `{"encoding":"console"}`})
	web.Info("hello")
	if want := "\tINFO\tweb\thello\t{\"key\": \"a\"}\n"; !strings.HasSuffix(out.String(), want) {
		t.Errorf("got %q, want it to end in %q", out, want)
	}
	out.Reset()
	apply(t, l, nil)
	web.Info("hello")
	web.Debug("hidden")
	wantEntries(t, out, map[string]string{"level": "info", "logger": "web", "msg": "hello", "key": "a"})
}

type tracedError struct{}

func (tracedError) Error() string              { return "broken" }
func (tracedError) Format(s fmt.State, _ rune) { _, _ = fmt.Fprint(s, "broken\nmain.go:12") }

func TestErrorsCarryNoStackTrace(t *testing.T) {
	l, out := newLogs(t, zapcore.InfoLevel)
	l.Root().Error("failed", zap.Error(tracedError{}))
	wantEntries(t, out, map[string]string{"level": "error", "logger": "shop", "msg": "failed", "error": "broken"})
}

func TestBadInputIsNamed(t *testing.T) {
	for _, c := range []struct{ key, value, want string }{
		{"loglevel.web", "loud", `loglevel.web: level "loud"`},
		{zapKey, `{"level":"loud"}`, `zap-logger-config: level "loud"`},
		{zapKey, `{"encoding":"xml"}`, `zap-logger-config: encoding "xml"`},
		{zapKey, "level: info", `zap-logger-config: "level: info"`},
	} {
		if _, err := Parse(map[string]string{c.key: c.value}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s=%s: got %v, want %s", c.key, c.value, err, c.want)
		}
	}
	if _, err := New("shop", &bytes.Buffer{}, "xml", zapcore.InfoLevel); err == nil || !strings.Contains(err.Error(), `"xml"`) {
		t.Errorf("New with format xml: got %v", err)
	}
}

func TestLogrIsQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, out := newLogs(t, zapcore.InfoLevel)
		failure := func(kind string) map[string]string {
			return map[string]string{"level": "error", "logger": "client-go", "msg": "Failed to watch", "error": "refused", "type": kind}
		}
		chatter := func() {
			l.Logr().Info("Caches populated")
			l.Logr().Info("Warning: v1 is deprecated")
			l.Logr().WithValues("type", "Pod").Error(errors.New("refused"), "Failed to watch")
		}
		warning := map[string]string{"level": "warn", "logger": "client-go", "msg": "v1 is deprecated"}

		chatter()
		time.Sleep(quietPeriod - time.Second)
		chatter()
		l.Logr().Error(errors.New("refused"), "Failed to watch", "type", "Node")
		wantEntries(t, out, warning, failure("Pod"), failure("Node"))

		time.Sleep(time.Second)
		apply(t, l, map[string]string{"loglevel.client-go": "debug"})
		chatter()
		l.Logr().V(8).Info("Response Body")
		wantEntries(t, out, map[string]string{"level": "debug", "logger": "client-go", "msg": "Caches populated"}, warning, failure("Pod"))
	})
}
