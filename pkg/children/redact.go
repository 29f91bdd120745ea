package children

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	// immutableText is how Kubernetes and most CRDs word it: a Status has no reason of its own for this.
	immutableText = regexp.MustCompile(`(?i)immutable|(may|must|can) ?not (be )?(change|update|modif)|updates to statefulset spec`)
	// harmlessText matches the refusals that the server words before it reads a request's body, or from its path alone.
	harmlessText = regexp.MustCompile(`^\S+( "[^"]*")? is forbidden: (User "[^"]*" cannot \w+ resource |` +
		`unable to create new content in namespace |exceeded quota: )|^namespaces "[^"]*" not found$`)
	// fieldName is a path of field names and keys, which holds no value.
	fieldName = regexp.MustCompile(`^(data|stringData|type|immutable|metadata)[\w.\[\]/-]*$`)
)

func immutable(err error) bool {
	return apierrors.IsInvalid(err) && immutableText.MatchString(err.Error())
}

// redact keeps what a server has said out of an error if it is no Kubernetes Status, and so may come from anything, or
// if it is about a Secret, whose data validation and admission webhooks may quote.
func redact(kind schema.GroupKind, err error) error {
	if err == nil {
		return nil
	}
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	was := refusal.ErrStatus
	status := metav1.Status{Status: metav1.StatusFailure, Code: was.Code, Reason: was.Reason}
	status.Message = fmt.Sprintf("the server answered %d %s", was.Code, http.StatusText(int(was.Code)))
	switch {
	case apierrors.IsUnexpectedServerError(err):
	case kind != secretKind || harmlessText.MatchString(was.Message):
		return err
	default:
		if fields := refusedFields(was); len(fields) > 0 {
			status.Message += " about " + strings.Join(fields, ", ")
		}
		if immutable(err) {
			status.Message += ": field is immutable"
		}
		status.Message += " (its words are withheld, since they may quote the Secret)"
	}
	return &apierrors.StatusError{ErrStatus: status}
}

func refusedFields(status metav1.Status) (fields []string) {
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			if fieldName.MatchString(cause.Field) {
				fields = append(fields, cause.Field)
			}
		}
	}
	return fields
}
