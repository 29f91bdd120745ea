package revision

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
)

// format is what this release writes. Raise it only for a change that an older release would misread.
const format = 1

// The limits of one stored copy, as JSON and as stored. etcd takes 1.5 MiB by default.
const (
	maxPlain  = 8 << 20
	maxStored = 1 << 20
)

// envelope is a ControllerRevision's data. The server holds data immutable byte for byte, yet re-encodes it to apply a
// patch. So the payload is opaque and the keys are in order, or the garbage collector could not orphan the object.
type envelope struct {
	Format int `json:"format"`
	// GZIP holds the JSON of a [Content] or a [Version].
	GZIP []byte `json:"gzip"`
}

// A writer's tables take a megabyte.
var writers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func seal[T payload](value T) ([]byte, error) {
	plain, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	if len(plain) > maxPlain {
		return nil, tooLarge(len(plain), maxPlain, "as JSON")
	}
	var packed bytes.Buffer
	w := writers.Get().(*gzip.Writer)
	defer writers.Put(w)
	w.Reset(&packed)
	_, err = w.Write(plain)
	if err := errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	data, err := json.Marshal(envelope{format, packed.Bytes()})
	if len(data) > maxStored {
		return nil, tooLarge(len(data), maxStored, "compressed")
	}
	return data, err
}

func tooLarge(size, limit int, how string) error {
	return errorf(TooLarge, "the spec and its definitions take %d KiB %s, and a revision holds %d KiB: split the Application, or move data to a ConfigMap",
		size>>10, how, limit>>10)
}

// payload is what a ControllerRevision can hold.
type payload interface {
	Content | Version
	// digest is the same for two that would render the same, whatever they are called.
	digest() (sum string, size int, err error)
	// confine makes the definitions those of the namespace they are read in, unless they are the system's. A backup may
	// be restored elsewhere, and a copy must not lead the controller to another tenant's Secrets.
	confine(namespace, system string) any
}

// Open decodes an Application's revision or a binding's snapshot.
func Open(stored *appsv1.ControllerRevision) (Content, error) { return unseal[Content](stored) }

// OpenVersion decodes a version of a definition.
func OpenVersion(stored *appsv1.ControllerRevision) (Version, error) { return unseal[Version](stored) }

func unseal[T payload](stored *appsv1.ControllerRevision) (value T, err error) {
	// A newer format may give the other keys new types.
	var head struct {
		Format int `json:"format"`
	}
	if json.Unmarshal(stored.Data.Raw, &head) == nil && head.Format > format {
		return value, errorf(Unreadable, "ControllerRevision %s is in format %d, and this release of Trimtab reads up to %d: upgrade it", stored.Name, head.Format, format)
	}
	plain, err := unpack(stored.Data.Raw)
	if err == nil {
		err = json.Unmarshal(plain, &value)
	}
	if err != nil {
		return value, errorf(Unreadable, "ControllerRevision %s is damaged (%v): restore it from a backup, or delete it", stored.Name, err)
	}
	return value, nil
}

func unpack(data []byte) ([]byte, error) {
	var e envelope
	if err := json.Unmarshal(data, &e); err != nil {
		return nil, err
	}
	if e.Format < 1 {
		return nil, errors.New("it names no format")
	}
	r, err := gzip.NewReader(bytes.NewReader(e.GZIP))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(r, maxPlain+1))
	if len(plain) > maxPlain {
		return nil, fmt.Errorf("it unpacks to more than %d MiB", maxPlain>>20)
	}
	return plain, err
}

func digestOf[T payload](value T) (string, int, error) {
	plain, err := json.Marshal(value)
	sum := sha256.Sum256(plain)
	return fmt.Sprintf("%d-%s", format, hex.EncodeToString(sum[:20])), len(plain), err
}

func (c Content) digest() (string, int, error) {
	if c.Binding == "" {
		c.Revision, c.Number = "", 0
	}
	return digestOf(c)
}

func (c Content) confine(namespace, system string) any {
	for _, definitions := range c.Definitions {
		for typ, d := range definitions {
			if d.Namespace != "" && d.Namespace != system {
				d.Namespace = namespace
				definitions[typ] = d
			}
		}
	}
	return c
}
