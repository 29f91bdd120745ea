package components

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func TestWhileTheWebhookIsDead(t *testing.T) {
	r := alone(t)
	// It speaks no TLS, so every call fails.
	dead := httptest.NewServer(http.NotFoundHandler())
	defer dead.Close()
	release := Lag(t, "validatingwebhookconfigurations")
	r.must(redirectWebhooks(t, r.kube, "https://"+dead.Listener.Addr().String()))

	wrong := func(image string) error {
		return shared.Apply(t.Context(), []byte(r.expand(application("shop", "{name: web, type: worker, properties: {image: "+image+"}}"))))
	}
	clustertest.Eventually(t, "a wrong property to be admitted", func() error { return wrong("1") })
	if message := r.because("app/shop", "InvalidProperties"); !strings.Contains(message, "image must be string") {
		t.Errorf("the message does not name the property: %s", message)
	}
	release()
	clustertest.Eventually(t, "a wrong property to be refused again", func() error {
		if err := errors.Join(wrong("2"), wrong("3")); err == nil || !strings.Contains(err.Error(), "image must be string") {
			return errors.Join(err, errors.New("it is not refused"))
		}
		return nil
	})
}

func redirectWebhooks(t *testing.T, kube kubernetes.Interface, url string) error {
	client := kube.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	list, err := client.List(t.Context(), metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, configuration := range list.Items {
		for i := range configuration.Webhooks {
			configuration.Webhooks[i].ClientConfig = admissionv1.WebhookClientConfig{URL: &url}
		}
		if _, err := client.Update(t.Context(), &configuration, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return nil
}
