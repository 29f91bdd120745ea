package admission

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

// serve runs handlers by URL until the test ends.
func serve(t *testing.T, client kubernetes.Interface, namespace string, handlers map[string]built) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, err := webhook.New(webhook.Options{
		Client: client, Namespace: namespace, Component: "test", Listener: listener, URL: "https://" + listener.Addr().String(),
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, b := range handlers {
		if b.err != nil {
			t.Fatal(b.err)
		}
		b.handler.hook.Name = name
		if err := server.Add(b.handler.hook, nil); err != nil {
			t.Fatal(err)
		}
	}
	done := make(chan error)
	go func() { done <- server.Run(t.Context()) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
}

func TestOnARealServer(t *testing.T) {
	cluster := clustertest.Start(t, localcluster.Options{NoControllers: true})
	namespace := clustertest.Namespace(t, cluster)
	client, err := kubernetes.NewForConfig(cluster.Config())
	if err != nil {
		t.Fatal(err)
	}
	serve(t, client, namespace, map[string]built{
		"sidecar": build(Mutate(func(ctx context.Context, pod *corev1.Pod) error {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, "example.com/team", pod.Namespace)
			slices.Reverse(pod.Spec.Containers)
			pod.Spec.Containers = slices.Insert(pod.Spec.Containers, 1, corev1.Container{Name: "sidecar", Image: "s"})
			Warnf(ctx, "added\na sidecar")
			return nil
		}, Operations(Create))),
		"keep": build(Validate(func(_ context.Context, pod *corev1.Pod) error {
			return Denyf("%s is to be kept", pod.Name)
		}, Operations(Delete))),
	})

	var pod corev1.Pod
	var result rest.Result
	clustertest.Eventually(t, "a mutated pod", func() error {
		result = client.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Body(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "web-"},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a"}, {Name: "b", Image: "b"}}},
		}).Do(t.Context())
		if err := result.Into(&pod); err != nil || pod.Labels != nil {
			return err
		}
		return errors.New("it has no label")
	})
	got := []string{pod.Labels["example.com/team"]}
	for _, c := range pod.Spec.Containers {
		got = append(got, c.Name+"="+c.Image)
	}
	for _, warning := range result.Warnings() {
		got = append(got, warning.Text)
	}
	if diff := cmp.Diff([]string{namespace, "b=b", "sidecar=s", "a=a", "added a sidecar"}, got); diff != "" {
		t.Error("(-want +got)", diff)
	}

	clustertest.Eventually(t, "a denial", func() error {
		err := client.CoreV1().Pods(namespace).Delete(t.Context(), pod.Name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		if text := fmt.Sprint(err); !apierrors.IsForbidden(err) || !strings.Contains(text, pod.Name+" is to be kept") {
			return fmt.Errorf("the delete gave %s", text)
		}
		return nil
	})
}
