package apiserver_test

import (
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
)

// On a clock that stands still, the second server remembers every write of the first.
func TestSharedEncodingsKeepEachServersVersions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for offset := range 2 {
			s := apiserver.New(apiserver.Options{Offset: offset})
			defer s.Close()
			in := func(format string) corev1client.ConfigMapInterface {
				config := s.Config(apiserver.Client{})
				config.ContentType = format
				return corev1client.NewForConfigOrDie(config).ConfigMaps("default")
			}
			ctx, binary := t.Context(), in(runtime.ContentTypeProtobuf)
			first := must(binary.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{}))
			events := must(binary.Watch(ctx, metav1.ListOptions{ResourceVersion: first.ResourceVersion}))
			defer events.Stop()
			first.Data = map[string]string{"was": first.Name}
			updated := must(binary.Update(ctx, first, metav1.UpdateOptions{}))
			if want := strconv.FormatInt(s.ResourceVersion(), 10); updated.ResourceVersion != want {
				t.Errorf("resourceVersion = %s, want %s", updated.ResourceVersion, want)
			}
			asJSON := must(in(runtime.ContentTypeJSON).Get(ctx, "a", metav1.GetOptions{}))
			for _, got := range []runtime.Object{updated, (<-events.ResultChan()).Object} {
				if diff := cmp.Diff(runtime.Object(asJSON), got); diff != "" {
					t.Errorf("(-JSON +protobuf):\n%s", diff)
				}
			}
			if _, err := binary.Update(ctx, first, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
				t.Errorf("an update of an old version: %v, want a conflict", err)
			}
		}
	})
}
