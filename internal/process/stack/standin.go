package stack

import (
	"context"
	"fmt"
	"os"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/trimtab-dev/trimtab/internal/cli/uninstall"
)

// StandIn makes each running program stop when its Deployment is deleted, as its pods would. The stack stays up.
func (s *Stack) StandIn(ctx context.Context) error {
	client, err := kubernetes.NewForConfig(s.Config())
	if err != nil {
		return err
	}
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, uninstall.StandInAnnotation, host)
	for _, p := range s.Programs {
		if _, err := client.AppsV1().Deployments(Namespace).Patch(ctx, p.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return fmt.Errorf("standing in for the pods of %s: %w", p.Name, err)
		}
		source := cache.NewListWatchFromClient(client.AppsV1().RESTClient(), "deployments", Namespace, fields.OneTermEqualSelector(metav1.ObjectNameField, p.Name))
		s.programs.Go(func() {
			defer p.stop()
			absent := func(store cache.Store) (bool, error) { return len(store.List()) == 0, nil }
			// It fails only when the program has been stopped anyway.
			_, _ = watchtools.UntilWithSync(p.life, source, &appsv1.Deployment{}, absent, func(e watch.Event) (bool, error) {
				return e.Type == watch.Deleted, nil
			})
		})
	}
	return nil
}
