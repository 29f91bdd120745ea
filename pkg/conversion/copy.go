package conversion

import (
	"encoding/json"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// CopyMatching copies each field that both versions have at the same JSON path and with the same JSON type, so that a
// conversion has only the differences left to handle. It leaves to's metadata as it is.
func CopyMatching(from, to Object) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	meta := metadataOf(to)
	kept := *meta
	*meta = metav1.ObjectMeta{}
	err = kjson.Unmarshal(data, to)
	*meta = kept
	if _, skipped := errors.AsType[*json.UnmarshalTypeError](err); skipped {
		return nil
	}
	return err
}
