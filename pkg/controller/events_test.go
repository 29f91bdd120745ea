package controller_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeclient "knative.dev/pkg/client/injection/kube/client"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

func TestAnEventIsSentOnceWhileItHolds(t *testing.T) {
	rig := newRig(t)
	definition := widgets(fn(func(ctx context.Context, w *widget) error {
		reconciler.Eventf(ctx, "Serving", "serving %s", w.Spec.Value)
		return nil
	}))
	rig.Start(definition)
	rig.Create("Widget", "a", spec{Value: "100%"})
	for count := range 3 {
		rig.Settle()
		rig.Patch("Widget", "a", fmt.Sprintf(`{"spec":{"count":%d}}`, count+1))
	}
	rig.Settle()
	if n := rig.Count("trimtab.api.requests", "controller", "widgets", "verb", "create"); n != 1 {
		t.Errorf("sent %d Events, want 1", n)
	}
	rig.Host.Stop()
	rig.Start(definition)
	rig.Settle()
	got := events(t, rig)
	if len(got) != 1 || got[0].Message != "serving 100%" || got[0].InvolvedObject.Kind != "Widget" || got[0].InvolvedObject.UID != rig.Get("Widget", "a").UID {
		t.Fatalf("events after a restart = %+v, want the one", got)
	}

	rig.Patch("Widget", "a", `{"spec":{"value":"`+strings.Repeat("é", 2000)+`"}}`)
	rig.Settle()
	if got := events(t, rig); len(got) != 2 || len(got[0].Message)+len(got[1].Message) > 1100 {
		t.Errorf("got %d events, want a second and shortened one", len(got))
	}
}

func TestARepeatingErrorIsLoggedAndSentOnce(t *testing.T) {
	rig := newRig(t)
	port := 4000
	rig.Start(widgets(fn(func(_ context.Context, w *widget) error {
		if port++; w.Spec.Value == "" {
			return fmt.Errorf("connection from port %d reset", port)
		}
		return nil
	}), controller.Backoff(time.Millisecond, 5*time.Millisecond)))
	rig.Create("Widget", "a", spec{})
	rig.Eventually("ten retries", func() bool { return len(rig.Runs("a")) > 10 })
	rig.Patch("Widget", "a", `{"spec":{"value":"fixed"}}`)
	rig.Eventually("the recovery to be logged", func() bool { return rig.Logs.FilterMessage("Reconcile succeeded again").Len() == 1 })
	if n := rig.Logs.FilterLevelExact(zap.ErrorLevel).Len(); n != 1 {
		t.Errorf("logged %d errors, want 1", n)
	}
	if got := events(t, rig); len(got) != 1 || got[0].Type != "Warning" {
		t.Errorf("events = %+v, want one warning", got)
	}
}

func TestAnErrorThatReadsDifferentlyEachTimeIsToldThreeTimes(t *testing.T) {
	rig := newRig(t)
	rig.Start(widgets(fn(func(context.Context, *widget) error {
		return errors.New("pod web-" + rand.Text() + " is invalid")
	}), controller.Backoff(time.Millisecond, 5*time.Millisecond), controller.Foreign()))
	rig.Create("Widget", "a", spec{})
	rig.Eventually("ten retries", func() bool { return len(rig.Runs("a")) > 10 })
	if logged, sent := rig.Logs.FilterLevelExact(zap.ErrorLevel).Len(), len(events(t, rig)); logged != 3 || sent != 3 {
		t.Errorf("%d lines and %d Events, want 3 of each", logged, sent)
	}
}

func TestAFailedRunsOwnWritesDoNotRunItAgain(t *testing.T) {
	varying := func() error { return errors.New("request " + rand.Text() + " failed") }
	for name, fail := range map[string]fn{
		"status":           func(context.Context, *widget) error { return varying() },
		"permanent status": func(context.Context, *widget) error { return reconciler.Permanent(varying()) },
		"rollback": func(ctx context.Context, w *widget) error {
			pods := kubeclient.Get(ctx).CoreV1().Pods(w.Namespace)
			_, listErr := injectedPods(ctx).List(ctx, w.Namespace, nil)
			_, createErr := pods.Create(ctx, newPod("p"), metav1.CreateOptions{})
			if err := errors.Join(listErr, createErr, pods.Delete(ctx, "p", metav1.DeleteOptions{})); err != nil {
				t.Error(err)
			}
			return varying()
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig := newRig(t)
			rig.Start(widgets(fail, controller.Conditions("Ready"), controller.Backoff(time.Hour, time.Hour)))
			rig.Settle()
			rig.Create("Widget", "a", spec{})
			rig.Settle()
			if runs, writes := len(rig.Runs("a")), rig.Count("trimtab.api.requests", "verb", "patch"); runs != 1 || writes != 1 {
				t.Errorf("%d runs and %d status writes, want one of each", runs, writes)
			}
		})
	}
}

func TestAPanicFailsOnlyItsOwnKey(t *testing.T) {
	rig := newRig(t)
	rig.Start(widgets(fn(func(ctx context.Context, w *widget) error {
		if w.Name == "bad" {
			w.Status.Value = "half done"
			panic("boom")
		}
		return copyValue(ctx, w)
	}), controller.Workers(1), controller.Backoff(time.Hour, time.Hour)))
	rig.Create("Widget", "bad", spec{})
	rig.Create("Widget", "good", spec{Value: "served"})
	rig.Settle()
	if bad, good := rig.Get("Widget", "bad").Status.Value, rig.Get("Widget", "good").Status.Value; bad != "" || good != "served" {
		t.Errorf("statuses = %q and %q, want none and served", bad, good)
	}
	if rig.Count("trimtab.reconcile", "result", "panic") != 1 || rig.Count("trimtab.reconcile.panics") != 1 {
		t.Error("the panic was not counted once in both series")
	}
	if got := events(t, rig); len(got) != 1 || got[0].Message != "panic: boom" {
		t.Errorf("events = %+v, want the panic", got)
	}
	if logged := rig.Logs.FilterFieldKey("stack").All(); len(logged) != 1 || !strings.Contains(fmt.Sprint(logged[0].ContextMap()["stack"]), "events_test.go") {
		t.Errorf("logged %+v, want one stack that names the reconciler", logged)
	}
}

func TestAKeyThatKeepsRewritingIsFlaggedOnce(t *testing.T) {
	rig := newRig(t)
	runs := 0
	rig.Start(widgets(fn(func(_ context.Context, w *widget) error {
		if w.Name == "hot" && runs < 80 {
			runs++
			w.Status.Value = fmt.Sprint(runs)
		}
		return nil
	})))
	rig.Create("Widget", "hot", spec{})
	rig.Create("Widget", "calm", spec{})
	for count := range 25 {
		rig.Patch("Widget", "calm", fmt.Sprintf(`{"spec":{"count":%d}}`, count+1))
	}
	rig.Settle()
	warnings := rig.Logs.FilterMessageSnippet("keeps rewriting").All()
	if n := rig.Count("trimtab.hot.loops"); n != 1 || len(warnings) != 1 || warnings[0].ContextMap()["object"] != rig.Namespace+"/hot" {
		t.Errorf("counted %d and warned %+v, want the hot key once", n, warnings)
	}
}

func TestAFightWithAnotherWriterIsFlagged(t *testing.T) {
	rig := newRig(t)
	rig.Start(widgets(fn(copyValue)))
	rig.Create("Widget", "a", spec{Value: "ours"})
	rig.Eventually("the fight to be flagged", func() bool {
		for range 10 {
			rig.Eventually("our value", func() bool { return rig.Get("Widget", "a").Status.Value == "ours" })
			rig.Patch("Widget", "a", `{"status":{"value":"theirs"}}`, "status")
		}
		return rig.Count("trimtab.hot.loops") == 1
	})
}
