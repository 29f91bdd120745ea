package revision

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Name is that of an Application's revision: APPLICATION-vN. It always fits a label's value, where templates put it, so
// past 63 characters APPLICATION is shortened with a hash.
func Name(application string, number int64) string { return numbered(application, "-v", number) }

// Label is an Application's name as a label's value can hold it: past 63 characters it is shortened with a hash.
func Label(application string) string { return shorten(application, 63) }

// Number returns the number of one of an Application's revisions, and false for any other name.
func Number(application, name string) (int64, bool) {
	number := numberIn(application, "-v", name)
	return number, number > 0
}

// numberIn undoes numbered, and returns 0 for any other name.
func numberIn(owner, infix, name string) int64 {
	number, err := strconv.ParseInt(name[len(strings.TrimRight(name, "0123456789")):], 10, 63)
	if err != nil || numbered(owner, infix, number) != name {
		return 0
	}
	return number
}

func numbered(owner, infix string, number int64) string {
	suffix := infix + strconv.FormatInt(number, 10)
	return shorten(owner, 63-len(suffix)) + suffix
}

func shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	hash := "-" + hex.EncodeToString(sum[:5])
	return strings.TrimRight(name[:limit-len(hash)], ".-") + hash
}

const heldBy = "@revision:"

// Hold returns the type that stands for whatever typ stood for in a revision: TYPE@revision:REVISION.
func Hold(typ, revision string) string { return typ + heldBy + revision }

// Held undoes [Hold], and returns false for any other type.
func Held(held string) (typ, revision string, ok bool) {
	i := strings.LastIndex(held, heldBy)
	if i < 0 {
		return held, "", false
	}
	return held[:i], held[i+len(heldBy):], true
}

// CheckHeld refuses a type that is held by another Application's revision, which nothing would keep from being trimmed.
func CheckHeld(application, typ string) error {
	if _, revision, held := Held(typ); held {
		if _, own := Number(application, revision); !own {
			return errorf(NotFound, "type %q names %q, which is not a revision of Application %q", typ, revision, application)
		}
	}
	return nil
}

// Reason classifies an [Error], and is a condition's reason.
type Reason string

// Why a revision cannot be stored or opened.
const (
	NotFound   Reason = "RevisionNotFound"
	TooLarge   Reason = "RevisionTooLarge"
	Unreadable Reason = "RevisionUnreadable"
	// PinNeedsDigest is a pin that is only a revision's name.
	PinNeedsDigest Reason = "PinNeedsDigest"
	// NamespaceTerminating is a namespace that takes nothing new, since it is being deleted with the owner in it.
	NamespaceTerminating Reason = "NamespaceTerminating"
)

// Error is a fault that no retry fixes. The key is queued again when its cause changes.
type Error struct {
	Reason  Reason
	Message string
}

func (e *Error) Error() string { return e.Message }

func errorf(reason Reason, format string, args ...any) error {
	return &Error{reason, fmt.Sprintf(format, args...)}
}

// reasonOf is empty for an error that is not an [*Error].
func reasonOf(err error) Reason {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Reason
	}
	return ""
}
