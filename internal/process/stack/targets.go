package stack

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned"
)

// MaxTargets keeps a slip of the finger from using up the machine's memory.
const MaxTargets = 8

// Target is a further control plane, with nothing installed. Its failure does not end the stack that it belongs to.
type Target struct {
	*Stack
	Name, KubeconfigPath string
}

// AddTargets starts control planes in the folders target-1, target-2 and so on, registers them under those names in the
// default namespace, and returns once they are Ready. Call it once, after Run.
func (s *Stack) AddTargets(ctx context.Context, n int) error {
	started, errs := make([]*Target, n), make([]error, n)
	var starting sync.WaitGroup
	for i := range n {
		starting.Go(func() {
			name := fmt.Sprintf("target-%d", i+1)
			remote, err := Start(ctx, filepath.Join(s.Dir, name), nil)
			if err == nil {
				started[i] = &Target{Stack: remote, Name: name}
				started[i].KubeconfigPath, err = remote.Publish()
			}
			if err != nil {
				errs[i] = fmt.Errorf("%s: %w", name, err)
			}
		})
	}
	starting.Wait()
	s.Targets = slices.DeleteFunc(started, func(t *Target) bool { return t == nil })
	err := errors.Join(errs...)
	for i := 0; err == nil && i < n; i++ {
		err = s.register(ctx, s.Targets[i])
	}
	return err
}

func (s *Stack) register(ctx context.Context, t *Target) error {
	core, err := kubernetes.NewForConfig(s.Config())
	if err != nil {
		return err
	}
	client, err := versioned.NewForConfig(s.Config())
	if err != nil {
		return err
	}
	targets, named := client.TrimtabV1alpha1().Targets(metav1.NamespaceDefault), metav1.ObjectMeta{Name: t.Name}
	secret := &corev1.Secret{ObjectMeta: named, Data: map[string][]byte{kubeconfigName: t.Kubeconfig()}}
	if _, err = core.CoreV1().Secrets(metav1.NamespaceDefault).Create(ctx, secret, metav1.CreateOptions{}); err == nil {
		spec := v1alpha1.TargetSpec{KubeconfigSecretRef: v1alpha1.KeyReference{Name: t.Name}}
		_, err = targets.Create(ctx, &v1alpha1.Target{ObjectMeta: named, Spec: spec}, metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("registering %s: %w", t.Name, err)
	}
	return s.Await(ctx, "Target "+t.Name+" to be Ready", func(ctx context.Context) error {
		target, err := targets.Get(ctx, t.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if ready := target.Status.GetCondition(apis.ConditionReady); !ready.IsTrue() {
			return fmt.Errorf("it is not: %s", ready.GetMessage())
		}
		return nil
	})
}
