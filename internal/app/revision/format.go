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
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// format is what this release writes. Raise it only for a change that an older release would misread.
const format = 1

// The limits of one stored copy, as JSON and as stored. etcd takes 1.5 MiB by default.
const (
	maxPlain  = 8 << 20
	maxStored = 1 << 20
)

// envelope is a StoredRevision's data.
type envelope struct {
	Format int `json:"format"`
	// GZIP holds the JSON of a [Content] or a [Version].
	GZIP []byte `json:"gzip"`
}

// A writer's tables take a megabyte.
var writers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func seal[T payload[T]](value T) ([]byte, error) {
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

// payload is what a StoredRevision can hold.
type payload[T any] interface {
	Content | Version
	// digest is the same for two that would render the same, whatever they are called.
	digest() (sum string, size int, err error)
	// Matches reports whether a stored copy may stand for the receiver.
	Matches(stored T) bool
	// confine makes the definitions those of the namespace they are read in, unless they are the system's. A backup may
	// be restored elsewhere, and a copy must not lead the controller to another tenant's Secrets.
	confine(namespace, system string) T
}

// Open decodes an Application's revision or a binding's snapshot.
func Open(stored *v1alpha1.StoredRevision) (Content, error) { return unseal[Content](stored) }

func unseal[T payload[T]](stored *v1alpha1.StoredRevision) (value T, err error) {
	// A newer format may give the other keys new types.
	var head struct {
		Format int `json:"format"`
	}
	if json.Unmarshal(stored.Data.Raw, &head) == nil && head.Format > format {
		return value, errorf(Unreadable, "revision %s is in format %d, and this release of Trimtab reads up to %d: upgrade it", stored.Name, head.Format, format)
	}
	plain, err := unpack(stored.Data.Raw)
	if err == nil {
		err = json.Unmarshal(plain, &value)
	}
	if err != nil {
		return value, errorf(Unreadable, "revision %s is damaged (%v): restore it from a backup, or delete it", stored.Name, err)
	}
	return described(value, stored), nil
}

// described adds what is kept in a stored copy's metadata.
func described[T payload[T]](value T, stored metav1.Object) T {
	if content, ok := any(&value).(*Content); ok {
		content.RollbackOf = stored.GetAnnotations()[annotationRollbackOf]
	}
	return value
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

func digestOf[T payload[T]](value T) (string, int, error) {
	plain, err := json.Marshal(value)
	sum := sha256.Sum256(plain)
	return fmt.Sprintf("%d-%s", format, hex.EncodeToString(sum[:20])), len(plain), err
}

func (c Content) digest() (string, int, error) {
	c.Positions = nil
	if c.Binding == "" {
		c.Revision, c.Number = "", 0
	}
	return digestOf(c)
}

// Matches reports whether stored may stand for c, so that no new revision is needed. It may hold the built-ins of
// another release: an upgrade changes nothing that runs, and the new ones come with the next revision.
func (c Content) Matches(stored Content) bool {
	c.Definitions = maps.Clone(c.Definitions)
	for kind, definitions := range c.Definitions {
		c.Definitions[kind] = maps.Clone(definitions)
		for typ, d := range definitions {
			was, ok := stored.Definitions[kind][typ]
			switch {
			case ok && was.Namespace == "" && d.Namespace == "":
				d = was
			case ok && was.ChartDigest == "":
				d.ChartDigest = "" // The first release stored none.
			}
			c.Definitions[kind][typ] = d
		}
	}
	return sameDigest(c, stored)
}

func sameDigest[T payload[T]](a, b T) bool {
	first, _, errFirst := a.digest()
	second, _, errSecond := b.digest()
	return first == second && errFirst == nil && errSecond == nil
}

func (c Content) confine(namespace, system string) Content {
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
