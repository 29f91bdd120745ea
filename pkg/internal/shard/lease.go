package shard

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"knative.dev/pkg/hash"
	"knative.dev/pkg/reconciler"
)

const (
	componentLabel   = "trimtab.dev/component"
	roleLabel        = "trimtab.dev/lease"
	recordAnnotation = "trimtab.dev/membership"
)

var (
	bucketPattern = regexp.MustCompile(`^[^.]+\.([^.]+)\.(\d{2,4})-of-(\d{2,4})$`)
	unfitForNames = regexp.MustCompile(`[^a-z0-9]+`)
)

// record is what a replica says of itself on its membership Lease.
type record struct {
	// Sequence rises with every write, so that a replica knows how far its watch has come.
	Sequence    uint64   `json:"sequence"`
	Buckets     int      `json:"buckets,omitempty"`
	Controllers []string `json:"controllers,omitempty"`
	// Claims holds the bucket indexes of each controller.
	Claims map[string][]int `json:"claims,omitempty"`
	// Forwards has the controllers for which the replica may have keys to send.
	Forwards []string `json:"forwards,omitempty"`
	FencedBy string   `json:"fencedBy,omitempty"`
}

func readRecord(lease *coordinationv1.Lease) (record, bool) {
	var r record
	err := json.Unmarshal([]byte(lease.Annotations[recordAnnotation]), &r)
	return r, err == nil && r.Buckets >= 0 && r.Buckets <= maxBuckets
}

func (r record) writeTo(lease *coordinationv1.Lease) {
	text, _ := json.Marshal(r) // Strings and numbers always encode.
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, recordAnnotation, string(text))
}

// sign returns a copy of the Lease in this replica's name, or a new one if there is none.
func (e *Elector) sign(lease *coordinationv1.Lease, name, role string) *coordinationv1.Lease {
	if lease = lease.DeepCopy(); lease == nil {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}
	}
	metav1.SetMetaDataLabel(&lease.ObjectMeta, componentLabel, e.component)
	metav1.SetMetaDataLabel(&lease.ObjectMeta, roleLabel, role)
	now := metav1.NowMicro()
	if holderOf(lease) != e.holder {
		lease.Spec.HolderIdentity, lease.Spec.AcquireTime = ptr.To(e.holder), &now
	}
	lease.Spec.RenewTime = &now
	lease.Spec.LeaseDurationSeconds = ptr.To(int32((e.duration + time.Second - 1) / time.Second))
	return lease
}

func holderOf(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

// unchanged makes a delete fail if anyone has written the Lease since.
func unchanged(lease *coordinationv1.Lease) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &lease.UID, ResourceVersion: &lease.ResourceVersion}}
}

// segment makes any text fit between the dots of a Lease name, keeping different texts different.
func segment(text string) string {
	if len(validation.IsDNS1123Label(text)) == 0 {
		return text
	}
	fit := unfitForNames.ReplaceAllString(strings.ToLower(text), "-")
	digest := sha256.Sum256([]byte(text))
	return strings.TrimLeft(fmt.Sprintf("%.54s-%x", fit, digest[:4]), "-")
}

// bucketID is bucket index, out of count, of a controller.
type bucketID struct {
	controller   string
	index, count int
}

func (id bucketID) leaseName(component string) string {
	return fmt.Sprintf("%s.%s.%02d-of-%02d", component, id.controller, id.index, id.count)
}

func parseBucket(component, leaseName string) (bucketID, bool) {
	parts := bucketPattern.FindStringSubmatch(leaseName)
	if parts == nil {
		return bucketID{}, false
	}
	id := bucketID{controller: parts[1]}
	id.index, _ = strconv.Atoi(parts[2]) // The pattern admits only small numbers.
	id.count, _ = strconv.Atoi(parts[3])
	return id, id.leaseName(component) == leaseName
}

// overlaps reports whether a key can be in both. Under different counts, any two buckets may share one.
func (id bucketID) overlaps(other bucketID) bool {
	return id.controller == other.controller && (id.count != other.count || id.index == other.index)
}

// newBuckets returns a controller's buckets by index.
func newBuckets(component, controller string, count int) []reconciler.Bucket {
	names := make([]string, count)
	for i := range names {
		names[i] = bucketID{controller, i, count}.leaseName(component)
	}
	if count == 1 {
		return []reconciler.Bucket{onlyBucket(names[0])}
	}
	byName := map[string]reconciler.Bucket{}
	for _, bucket := range hash.NewBucketSet(sets.New(names...)).Buckets() {
		byName[bucket.Name()] = bucket
	}
	buckets := make([]reconciler.Bucket, count)
	for i, name := range names {
		buckets[i] = byName[name]
	}
	return buckets
}

// onlyBucket has every key, without the cost of hashing it.
type onlyBucket string

func (b onlyBucket) Name() string                { return string(b) }
func (onlyBucket) Has(types.NamespacedName) bool { return true }
