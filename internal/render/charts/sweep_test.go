package charts

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

func TestASweepDeletesOnlyWhatNothingNeeds(t *testing.T) {
	t.Parallel()
	cluster, ctx := clustertest.Shared(t, localcluster.Options{NoControllers: true}), t.Context()
	client := kubernetes.NewForConfigOrDie(cluster.Config())
	namespace, err := client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "sweep-"}}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	secrets := client.CoreV1().Secrets(namespace.Name)
	for name, of := range map[string][2]string{
		partPrefix + "defined": {"web", "unused"}, partPrefix + "used": {"deleted", "used"}, partPrefix + "unused": {"deleted", "unused"},
		"with-copied-labels": {"deleted", "unused"},
	} {
		if _, err := secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{definitionLabel: labelOf(of[0])}, Annotations: map[string]string{digestAnnotation: of[1]},
		}}, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
	}

	var unreadable error
	s := Sweeper{
		Client: metadata.NewForConfigOrDie(cluster.Config()),
		Definitions: func(context.Context, string) ([]*v1alpha1.ComponentDefinition, error) {
			return []*v1alpha1.ComponentDefinition{{ObjectMeta: metav1.ObjectMeta{Name: "web"}}}, nil
		},
		Revisions: func(_ context.Context, _, digest string) ([]part, error) {
			if digest == "used" {
				return []part{{}}, nil
			}
			return nil, unreadable
		},
	}
	all := []string{partPrefix + "defined", partPrefix + "unused", partPrefix + "used", "with-copied-labels"}
	for _, step := range []struct {
		when       string
		watched    string
		ahead      time.Duration
		unreadable error
		want       []string
	}{
		{"another namespace is watched", "default", time.Minute, nil, all},
		{"they are new", namespace.Name, -copyGrace, nil, all},
		{"the revisions cannot be read", namespace.Name, time.Minute, errors.New("no cache"), all},
		{"they are old", namespace.Name, time.Minute, nil, []string{all[0], all[2], all[3]}},
	} {
		s.Namespace, unreadable = step.watched, step.unreadable
		if err := s.sweep(ctx, time.Now().Add(step.ahead)); !errors.Is(err, unreadable) {
			t.Errorf("when %s: got the error %v, want %v", step.when, err, unreadable)
		}
		list, err := secrets.List(ctx, metav1.ListOptions{})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, secret := range list.Items {
			got = append(got, secret.Name)
		}
		if diff := cmp.Diff(step.want, got); diff != "" {
			t.Errorf("when %s (-want +got):\n%s", step.when, diff)
		}
	}
}
