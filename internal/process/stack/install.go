package stack

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-dev/trimtab/config"
	"github.com/trimtab-dev/trimtab/internal/process/settings"
)

// Namespace is the one that config/ installs into.
const Namespace = "trimtab-system"

// Install applies config/ with its optional files, enforces pod metadata, and allows Targets on loopback. The
// Deployments are then scaled to zero: no container can run here, and their pods would look Ready all the same.
func (s *Stack) Install(ctx context.Context) error {
	required, err := config.Required()
	if err != nil {
		return err
	}
	optional, err := config.Optional()
	if err != nil {
		return err
	}
	var manifests [][]byte
	for _, file := range slices.Concat(required, optional) {
		manifests = append(manifests, file.Data)
	}
	if err := s.Apply(ctx, manifests...); err != nil {
		return fmt.Errorf("installing Trimtab: %w", err)
	}

	client, err := kubernetes.NewForConfig(s.Config())
	if err != nil {
		return err
	}
	_, err = client.CoreV1().ConfigMaps(Namespace).Patch(ctx, "config-podmeta", types.MergePatchType, []byte(`{"data":{"mode":"enforce"}}`), metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("enforcing pod metadata: %w", err)
	}
	_, err = client.CoreV1().ConfigMaps(Namespace).Patch(ctx, settings.Name, types.MergePatchType, []byte(`{"data":{"target-hosts":"*, 127.0.0.1"}}`), metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("allowing Targets on loopback: %w", err)
	}
	deployments := client.AppsV1().Deployments(Namespace)
	installed, err := deployments.List(ctx, metav1.ListOptions{})
	for i := 0; err == nil && i < len(installed.Items); i++ {
		_, err = deployments.Patch(ctx, installed.Items[i].Name, types.MergePatchType, []byte(`{"spec":{"replicas":0}}`), metav1.PatchOptions{})
	}
	return err
}

// admits checks that the API server has begun to call the webhook, which it does a moment after the registration.
func (s *Stack) admits(ctx context.Context) error {
	client, err := kubernetes.NewForConfig(s.Config())
	if err != nil {
		return err
	}
	pod, err := client.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "probe", Image: "probe"}}},
	}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err == nil && len(pod.Annotations) == 0 {
		return errors.New("a trial pod came back with no annotation")
	}
	return err
}
