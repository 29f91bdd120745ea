package release

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/trimtab-dev/trimtab/internal/render"
)

const secretType corev1.SecretType = "trimtab.dev/release.v1" //nolint:gosec // It is a type's name.

const (
	stateKey = "release"
	// maxState bounds what a stored state unpacks to.
	maxState = 16 << 20

	// ownerLabel holds a digest of the owner's kind and name.
	ownerLabel        = "releases.trimtab.dev/owner"
	ownerAnnotation   = ownerLabel
	clusterAnnotation = "releases.trimtab.dev/cluster"
	// retryAnnotation, on a release's Secret, runs a failed hook again.
	retryAnnotation = "trimtab.dev/retry"
)

// store keeps each release in a Secret of the owner's namespace. That has no ownerReference, or the garbage collector
// would delete it after a restore.
type store struct {
	secrets corev1client.SecretsGetter
	find    func(ctx context.Context, namespace string, selector labels.Selector) ([]*corev1.Secret, error)
}

// record is a state, and what is stored of it.
type record struct {
	name  string
	state state
	// version and stored are the Secret's resourceVersion and JSON, or empty.
	version string
	stored  []byte
	// retry is whether it has the [retryAnnotation], which saving removes.
	retry bool
}

func shortDigest(parts ...string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func (o Owner) label() string { return shortDigest(o.Kind, o.Name) }

func (s store) list(ctx context.Context, owner Owner) ([]*corev1.Secret, error) {
	return s.find(ctx, owner.Namespace, labels.SelectorFromSet(labels.Set{ownerLabel: owner.label()}))
}

// stored finds none without the permission to. No chart is installed then, and the other components must still work.
func (s store) stored(ctx context.Context, owner Owner) ([]*corev1.Secret, error) {
	secrets, err := s.list(ctx, owner)
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return secrets, err
}

// load returns an instance's record, which is empty if none is stored.
func (s *Site) load(ctx context.Context, namespace, instance string) (*record, error) {
	// The name does not depend on the owner's namespace, which a restore may change.
	elsewhere := namespace
	if namespace == s.Owner.Namespace {
		elsewhere = ""
	}
	name := "trimtab.release." + instance + "." + shortDigest(s.Owner.Kind, s.Owner.Name, s.Cluster, elsewhere, instance)
	secrets, err := s.store.list(ctx, s.Owner)
	if err != nil {
		return nil, err
	}
	for _, secret := range secrets {
		if secret.Name == name {
			r, err := decode(secret)
			if err == nil && r.state.Namespace != namespace {
				r.state.moveTo(namespace)
			}
			return r, err
		}
	}
	return &record{name: name, state: state{Instance: instance, Namespace: namespace}}, nil
}

func decode(secret *corev1.Secret) (*record, error) {
	r := &record{name: secret.Name, version: secret.ResourceVersion, retry: secret.Annotations[retryAnnotation] != ""}
	unzipped, err := gzip.NewReader(bytes.NewReader(secret.Data[stateKey]))
	if err == nil {
		r.stored, err = io.ReadAll(io.LimitReader(unzipped, maxState))
	}
	if err != nil || secret.Type != secretType || json.Unmarshal(r.stored, &r.state) != nil {
		return nil, render.Errorf(reasonBadState, "the Secret %s is damaged, or is of a later version of Trimtab: restore it, "+
			"or delete it to have the running objects taken over", secret.Name)
	}
	if r.retry && r.state.Failure != nil {
		r.state.Failure.Retry = true
	}
	if c := r.state.Canary; r.retry && c != nil && c.Failure != nil {
		c.Failure.Retry = true
	}
	return r, nil
}

// save stores the state if it has changed. It fails if someone else has written meanwhile.
func (r *Release) save(ctx context.Context) error {
	if p := r.primary; p != nil {
		p.state.Canary, p.state.HookObjects = &canary{r.state.Input, r.state.progress}, union(p.state.HookObjects, r.state.HookObjects)
		return p.save(ctx)
	}
	text, err := json.Marshal(r.state)
	if err != nil || bytes.Equal(text, r.stored) && !r.retry {
		return err
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	// Writes to memory do not fail.
	_, _ = zipper.Write(text)
	_ = zipper.Close()
	if packed.Len() > corev1.MaxSecretSize || len(text) > maxState {
		return render.Errorf(render.LimitExceeded, "the generated values and delete hooks of %s, with the objects that it both makes and looks up, do not fit in a Secret", r.state.Instance)
	}
	owner := r.site.Owner
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.Namespace, Name: r.name, ResourceVersion: r.version, Labels: map[string]string{ownerLabel: owner.label()},
			Annotations: map[string]string{ownerAnnotation: strings.ToLower(owner.Kind) + "/" + owner.Name, clusterAnnotation: r.site.Cluster},
		},
		Type: secretType, Data: map[string][]byte{stateKey: packed.Bytes()},
	}
	if secrets := r.site.store.secrets.Secrets(owner.Namespace); r.version == "" {
		secret, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		secret, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("storing the release %s: %w", r.state.Instance, err)
	}
	r.version, r.stored, r.retry = secret.ResourceVersion, text, false
	return nil
}

func (s *Site) forget(ctx context.Context, name, version string) error {
	err := s.store.secrets.Secrets(s.Owner.Namespace).Delete(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &version}})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
