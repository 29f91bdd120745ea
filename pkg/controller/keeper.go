package controller

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/trimtab-dev/trimtab/pkg/internal/instruments"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// The reasons that the framework gives a condition until the reconciler sets it.
const (
	reconcilingReason = "Reconciling"
	reconcilingText   = "The latest spec has not been reconciled yet."
	failedPrefix      = "The last run failed: "
)

// keeper keeps an object's conditions and observedGeneration around a reconcile.
type keeper interface {
	before(obj kube.Object)
	after(cached, obj kube.Object, o outcome)
}

// outcome is what a reconcile's error means for the top condition.
type outcome struct {
	// finished is false if the reconcile was cut short by a stale cache, and so has nothing to say.
	finished          bool
	failed, permanent bool
	reason, message   string
	// overrules is set for a failed clean-up, beside which whatever the reconciler last said is out of date.
	overrules bool
}

// cleanupError is a failure of the framework's own work on an object that is being deleted.
type cleanupError struct{ error }

func (e cleanupError) Unwrap() error { return e.error }

func outcomeOf(err error, deleting bool) outcome {
	verdict := loop.Judge(err)
	if !verdict.Result.Failed() {
		return outcome{finished: !verdict.Backoff}
	}
	_, overrules := errors.AsType[cleanupError](err)
	return outcome{true, true, verdict.Result == instruments.Permanent, failedReason(deleting), loop.Shorten(failedPrefix + err.Error()), overrules}
}

// top is the part of a top condition that decides what the framework does to it.
type top struct {
	status, reason, message string
}

// ours reports whether the framework set the condition, and not the reconciler.
func (c top) ours() bool {
	return c.reason == reconcilingReason && c.message == reconcilingText || strings.HasPrefix(c.message, failedPrefix)
}

// settle returns the top condition that a reconcile leaves. What the reconciler has said stands, but a failure replaces
// silence, and a permanent one also replaces True. A failure that is over is taken back.
func (o outcome) settle(c top) top {
	silent := o.overrules || c.ours() || c.status == "Unknown" && c.reason == ""
	switch {
	case o.permanent && (silent || c.status == "True"):
		return top{"False", o.reason, o.message}
	case o.failed && silent:
		return top{"Unknown", o.reason, o.message}
	case o.finished && c.ours():
		return top{"Unknown", reconcilingReason, reconcilingText}
	default:
		return c
	}
}

func newKeeper(example kube.Object, status statusField, s *settings) (keeper, error) {
	_, isDuck := example.(duckv1.KRShaped)
	_, isUnstructured := example.(*unstructured.Unstructured)
	declared := len(s.conditions) > 0
	switch {
	case declared && (s.foreign || isDuck):
		return nil, fmt.Errorf("the option Conditions cannot go with Foreign, nor with a type that has a condition set of its own (%T)", example)
	case s.foreign, !declared && (isUnstructured || kube.BuiltIn(example)):
		return nil, nil
	case isDuck:
		return duckKeeper{}, nil
	case isUnstructured:
		return &metaKeeper{s.conditions, unstructuredConditions{}}, nil
	}
	fields := findConditions(example, status)
	if declared && fields.conditions == nil {
		return nil, fmt.Errorf("the option Conditions needs status.conditions to be a []metav1.Condition, and in %T it is not", example)
	}
	if fields.conditions == nil && fields.generation == nil {
		return nil, nil
	}
	return &metaKeeper{s.conditions, fields}, nil
}
