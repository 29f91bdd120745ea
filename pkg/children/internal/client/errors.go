package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// A Status has no reasons of its own for these, so they are told by how Kubernetes words them.
var (
	admissionText = regexp.MustCompile(`admission webhook|ValidatingAdmissionPolicy`)
	immutableText = regexp.MustCompile(`(?i)immutable|(may|must|can) ?not (be )?(change|update|modif)|updates to statefulset spec`)
	quotedValue   = regexp.MustCompile(`^Invalid value: ("(\\.|[^"])*"|\{.*\}): `)
	// harmlessText matches the refusals that the server words before it reads a request's body, or from its path alone.
	harmlessText = regexp.MustCompile(`^\S+( "[^"]*")? is forbidden: (User "[^"]*" cannot \w+ resource |` +
		`unable to create new content in namespace |exceeded quota: )|^namespaces "[^"]*" not found$`)
	// secretField is a path of field names and keys, which holds no value.
	secretField = regexp.MustCompile(`^(data|stringData|type|immutable|metadata)[\w.\[\]/-]*$`)
)

// DeniedByAdmission reports whether a webhook or a policy refused a request, whatever its code and its words.
func DeniedByAdmission(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && refusal.ErrStatus.Code < http.StatusInternalServerError && admissionText.MatchString(refusal.ErrStatus.Message)
}

// InvalidFields returns what the kind's own validation found, and nil for any other error.
func InvalidFields(err error) []metav1.StatusCause {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || DeniedByAdmission(err) || refusal.ErrStatus.Details == nil {
		return nil
	}
	return refusal.ErrStatus.Details.Causes
}

// ImmutableFields returns those of the InvalidFields that cannot change.
func ImmutableFields(err error) []metav1.StatusCause {
	return slices.DeleteFunc(slices.Clone(InvalidFields(err)), func(cause metav1.StatusCause) bool { return !immutable(cause) })
}

func immutable(cause metav1.StatusCause) bool {
	return immutableText.MatchString(quotedValue.ReplaceAllString(cause.Message, ""))
}

// Allocated reports whether an object is invalid only while another has its port or address.
func Allocated(err error) bool {
	causes := InvalidFields(err)
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(c metav1.StatusCause) bool { return !strings.Contains(c.Message, "already allocated") })
}

// Misfit reports whether an apply has a field that its kind lacks, or a value of the wrong type. Its code is 500.
func Misfit(err error) bool {
	return err != nil && strings.Contains(err.Error(), "failed to create typed patch object")
}

// RepeatsKeys reports whether an apply was refused for list items with the same key, which a create may accept.
func RepeatsKeys(err error) bool {
	return Misfit(err) && strings.Contains(err.Error(), "duplicate entries for key")
}

// Transient reports whether a server has failed in a way that another attempt is likely to get past.
func Transient(err error) bool {
	return apierrors.IsInternalError(err) || apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) ||
		apierrors.IsServerTimeout(err) || errors.Is(err, kube.ErrStale)
}

// Unanswered reports whether a request got no reply at all.
func Unanswered(err error) bool {
	_, ok := errors.AsType[*url.Error](err)
	return ok || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

// Redact keeps what a server has said out of an error if it is not a Kubernetes Status, and so may come from anything,
// or if it is about a Secret, whose data validation and admission webhooks may quote.
func Redact(kind schema.GroupKind, err error) error {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	was := refusal.ErrStatus
	status := metav1.Status{Status: metav1.StatusFailure, Code: was.Code, Reason: was.Reason}
	status.Message = fmt.Sprintf("the server answered %d %s", was.Code, http.StatusText(int(was.Code)))
	switch {
	case apierrors.IsUnexpectedServerError(err):
	case kind != ownership.Secret || harmlessText.MatchString(was.Message):
		return err
	default:
		describeSecretRefusal(&status, refusal)
	}
	return &apierrors.StatusError{ErrStatus: status}
}

func describeSecretRefusal(status *metav1.Status, refusal *apierrors.StatusError) {
	switch {
	case DeniedByAdmission(refusal):
		status.Message += " for an admission webhook or policy"
	case Misfit(refusal):
		status.Message += ": failed to create typed patch object"
	}
	status.Details = &metav1.StatusDetails{}
	if was := refusal.ErrStatus.Details; was != nil {
		for _, cause := range was.Causes {
			if !secretField.MatchString(cause.Field) {
				continue
			}
			kept := metav1.StatusCause{Type: cause.Type, Field: cause.Field, Message: "invalid"}
			if immutable(cause) {
				kept.Message = "field is immutable"
			}
			status.Details.Causes = append(status.Details.Causes, kept)
			status.Message += "; " + kept.Field + ": " + kept.Message
		}
	}
	status.Message += " (its words are withheld, since they may quote the Secret)"
}
