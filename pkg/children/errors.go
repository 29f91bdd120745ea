package children

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/apply"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/internal/instruments"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// ConflictError says that a listed child exists and is not the owner's. The owner is reconciled again when that object changes.
type ConflictError struct {
	// Owner names what controls the object, and is empty if nothing does.
	Owner string
	// HelmRelease is the NAMESPACE/NAME of the Helm release that installed it, if one did.
	HelmRelease string
	// Command hands the object over, once nothing else controls it.
	Command string
}

func (e *ConflictError) Error() string {
	switch {
	case e.Owner != "":
		return fmt.Sprintf("it already exists and belongs to %s; once that no longer controls it, hand it over: %s", e.Owner, e.Command)
	case e.HelmRelease != "":
		return fmt.Sprintf("it already exists and belongs to the Helm release %s, which trimtab adopt takes over; to hand over only this object: %s",
			e.HelmRelease, e.Command)
	}
	return "it already exists and belongs to no one; to hand it over: " + e.Command
}

// ContestedError says that another writer keeps undoing the repair of a field.
type ContestedError struct {
	// Manager is the other writer's field manager. It is empty if that removes the field, which leaves no trace.
	Field, Manager string
}

func (e *ContestedError) Error() string {
	who := fmt.Sprintf("the field manager %q keeps changing", e.Manager)
	if e.Manager == "" {
		who = "another writer keeps removing"
	}
	return fmt.Sprintf("%s %s; stop it, or name the field in the annotation %s", who, e.Field, IgnoreFieldsAnnotation)
}

// NamespaceError says that a child's namespace does not exist, or is being deleted. It does not satisfy IsNotFound, so
// that nobody takes it for a missing object.
type NamespaceError struct {
	Name        string
	Terminating bool
	// Err is the server's refusal.
	Err error
}

func (e *NamespaceError) Error() string { return e.Err.Error() }

// Unwrap returns Err for a terminating namespace.
func (e *NamespaceError) Unwrap() error {
	if e.Terminating {
		return e.Err
	}
	return nil
}

// PermissionError says that the server's authorizer refused a request. A quota's or a policy's refusal is not one.
type PermissionError struct {
	// User is the writer, unless Verb is list, watch or impersonate. Namespace is empty at cluster scope.
	User, Verb string
	Resource   schema.GroupResource
	Namespace  string
	// Escalation is set, in place of the other fields, for a role or binding that grants more than its writer holds.
	Escalation bool
	// Err is the server's refusal.
	Err error
}

func (e *PermissionError) Error() string { return e.Err.Error() }

func (e *PermissionError) Unwrap() error { return e.Err }

// A Status has these details only in its message.
var (
	deniedText = regexp.MustCompile(`User "([^"]*)" cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?`)
	// namespaceText matches a missing namespace in the first group, and a terminating one in the second.
	namespaceText = regexp.MustCompile(`namespaces "([^"]+)" not found$|in namespace (\S+) because it is being terminated`)
)

// describe gives the server's refusal of one request its type.
func describe(err error) error {
	if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) || client.DeniedByAdmission(err) {
		return err
	}
	text := err.Error()
	if m := deniedText.FindStringSubmatch(text); m != nil {
		return &PermissionError{User: m[1], Verb: m[2], Resource: schema.GroupResource{Group: m[4], Resource: m[3]}, Namespace: m[5], Err: err}
	}
	if m := namespaceText.FindStringSubmatch(text); m != nil {
		return &NamespaceError{Name: m[1] + m[2], Terminating: m[2] != "", Err: err}
	}
	if strings.Contains(text, "is attempting to grant RBAC permissions not currently held") {
		return &PermissionError{Escalation: true, Err: err}
	}
	if apierrors.IsNotFound(err) {
		// A CRD that has just gone must not pass for an object that the reconciler looked for.
		return errors.New(text)
	}
	return err
}

// ErrorClass is what an error calls for. A later class is worse than an earlier one.
type ErrorClass uint8

// The classes.
const (
	// NoError is that of nil.
	NoError ErrorClass = iota
	// Pending is no failure: a cache is filling or behind, or another reconcile was asked for.
	Pending
	// Permanent is a failure that lasts until the desired objects change, or something else that the reconcile has read.
	Permanent
	// Retryable is a failure that may end with no sign: a server error, a missing permission, a quota, a policy.
	Retryable
)

// Failed reports whether the class is Permanent or Retryable.
func (c ErrorClass) Failed() bool { return c >= Permanent }

// Classify returns the class of any error of a reconcile. For joined errors that is the worst.
func Classify(err error) ErrorClass {
	switch result := loop.Judge(err).Result; {
	case err == nil:
		return NoError
	case !result.Failed():
		return Pending
	case result == instruments.Permanent:
		return Permanent
	}
	if joined, ok := errors.AsType[joinedError](err); ok {
		worst := NoError
		for _, one := range joined.Unwrap() {
			worst = max(worst, Classify(one))
		}
		return worst
	}
	if isType[*ConflictError](err) || meta.IsNoMatchError(err) || malformed(err) {
		return Permanent
	}
	return Retryable
}

type joinedError interface {
	error
	Unwrap() []error
}

func isType[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// malformed reports whether the server refuses an object for what it is, and not for the state of the cluster.
func malformed(err error) bool {
	return !client.DeniedByAdmission(err) && !client.Allocated(err) &&
		(apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) || client.Misfit(err))
}

// outcomeOf is that of a child whose write has failed.
func outcomeOf(err error) Outcome {
	switch class := Classify(err); {
	case class == Pending:
		return Waiting
	case isType[*ConflictError](err):
		return Conflict
	case isType[*apply.ImmutableError](err):
		return Immutable
	case isType[*PermissionError](err):
		return Forbidden
	case class == Permanent, isType[*NamespaceError](err), apierrors.IsForbidden(err), apierrors.IsInvalid(err), client.DeniedByAdmission(err):
		return Rejected
	}
	return Failed
}
