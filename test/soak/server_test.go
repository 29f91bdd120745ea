//go:build linux

package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/config"
)

// restartServer kills the API server, and starts it again once every process has missed it.
func (r *rig) restartServer(*rand.Rand) (string, error) {
	for _, p := range r.processes() {
		p.proxy.broken.Store(0)
	}
	r.cluster.Pause()
	err := r.await("the outage to be felt", func() (err error) {
		for _, p := range r.processes() {
			err = errors.Join(err, unless(p.proxy.broken.Load() > 0, "%s has not noticed", p.name))
		}
		return err
	})
	if err := errors.Join(err, r.cluster.Resume(r.ctx)); err != nil {
		return "", err
	}
	var broken int64
	for _, p := range r.processes() {
		broken += p.proxy.broken.Load()
	}
	return fmt.Sprintf("the API server was restarted, and left %d requests unanswered", broken), r.awaitChanges(40)
}

// expireWatches keeps the processes from watching while objects change, and erases the record of those changes.
func (r *rig) expireWatches(*rand.Rand) (string, error) {
	r.network.gate.Lock()
	for _, p := range r.processes() {
		p.proxy.endWatches()
		p.proxy.expired.Store(0)
	}
	err := r.forgetChanges()
	r.network.gate.Unlock()
	if err != nil {
		return "", err
	}
	var expired int64
	err = r.await("watches to expire", func() (err error) {
		expired = 0
		for _, p := range r.processes() {
			expired += p.proxy.expired.Load()
			err = errors.Join(err, unless(p.proxy.expired.Load() > 0, "%s has had no 410", p.name))
		}
		return err
	})
	return fmt.Sprintf("etcd was compacted and the API server restarted: %d watches got 410 Gone", expired), err
}

func (r *rig) forgetChanges() error {
	maps := r.core.CoreV1().ConfigMaps(tenant(0))
	before, err := maps.List(r.ctx, metav1.ListOptions{})
	if err := errors.Join(err, r.awaitChanges(lasting(8, 40))); err != nil {
		return err
	}
	after, err := maps.List(r.ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	// The API server's cache would go on serving what etcd has forgotten.
	compacted := r.cluster.Compact(r.ctx, after.ResourceVersion)
	r.cluster.Pause()
	if err := errors.Join(compacted, r.cluster.Resume(r.ctx)); err != nil {
		return err
	}
	_, err = maps.List(r.ctx, metav1.ListOptions{ResourceVersion: before.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact})
	return unless(apierrors.IsResourceExpired(err), "after compaction, a list at an old version gave %v instead of 410 Gone", err)
}

// remove deletes an object that holds others, and waits until it has gone.
func (r *rig) remove(at ref) error {
	if err := r.world.of(at).Delete(r.ctx, at.name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return r.await(at.String()+" to go", func() error {
		if at.name == definitions.resource().GroupResource().String() {
			// This finalizer is meant to stay for as long as the definition is in use.
			r.world.patch(note, `{"metadata": {"finalizers": null}}`)
		}
		object, err := r.world.of(at).Get(r.ctx, at.name, metav1.GetOptions{})
		if err == nil {
			return fmt.Errorf("its conditions are %v", items(object, "conditions"))
		}
		return unless(apierrors.IsNotFound(err), "%w", err)
	})
}

// count lists a kind, in one namespace or with "" in all.
func (r *rig) count(k kind, namespace string) (int, error) {
	list, err := r.dynamic.Resource(k.resource()).Namespace(namespace).List(r.ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	return len(list.Items), nil
}

// terminateNamespace takes away owners whose children are elsewhere, children whose owners are, and the permissions for both.
func (r *rig) terminateNamespace(*rand.Rand) (string, error) {
	at := ref{kind: namespaces, name: deletedNamespace}
	held, err := r.count(configMaps, deletedNamespace)
	if err := errors.Join(err, r.remove(at)); err != nil {
		return "", err
	}
	r.world.lost(func(other ref) bool { return other == at || other.namespace == deletedNamespace })
	return fmt.Sprintf("the namespace %s went, with %d ConfigMaps among the rest", deletedNamespace, held), unless(held > 1, "%s was empty", deletedNamespace)
}

// reinstallCRD deletes a CRD with all its objects. The seed picks one, and each round the next.
func (r *rig) reinstallCRD(round int) fault {
	k := []kind{bindings, applications, sigApps, definitions}[(*seed-1+uint64(round))%4]
	name := k.resource().GroupResource().String()
	return func(*rand.Rand) (string, error) {
		held, err := r.count(k, "")
		if err := errors.Join(err, unless(held > 0, "there are no %s", name), r.remove(ref{kind: crds, name: name})); err != nil {
			return "", err
		}
		if err := r.awaitChanges(lasting(1, 40)); err != nil {
			return "", err
		}
		r.world.lost(func(at ref) bool { return at.kind == k })
		switch k {
		case applications, bindings:
			r.world.unanchor(k)
		case definitions:
			r.world.redefined.Add(1)
		case sigApps:
			// The garbage collector would take those that were adopted, at a time of its own.
			r.world.lost(func(at ref) bool {
				if !strings.HasPrefix(at.name, "adoptee-") {
					return false
				}
				err = errors.Join(err, r.world.delete(at))
				return true
			})
		}
		return fmt.Sprintf("the CRD %s went with its %d objects, and was installed again", name, held), errors.Join(err, r.install(name))
	}
}

func (r *rig) install(crd string) error {
	required, errRequired := config.Required()
	optional, errOptional := config.Optional()
	for _, file := range slices.Concat(required, optional) {
		if strings.Contains(file.Name, "crd") && strings.Contains(string(file.Data), "name: "+crd+"\n") {
			return r.cluster.Apply(r.ctx, file.Data)
		}
	}
	return errors.Join(errRequired, errOptional, fmt.Errorf("config/ has no CRD %s", crd))
}
