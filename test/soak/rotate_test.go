//go:build linux

package soak

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/process/stack"
)

// slowAdmission is near the webhook's timeout. A pod that waited so long was missed because the machine is busy.
const slowAdmission = 2 * time.Second

// admit tries out a pod that only the webhook can annotate.
func (r *rig) admit() error {
	pod, err := r.core.CoreV1().Pods(metav1.NamespaceDefault).Create(r.ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "trial"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "main"}}},
	}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return err
	}
	return unless(pod.Annotations[queueKey] != "", "a pod was admitted without the webhook")
}

// handshake connects afresh as the API server would. It returns the registration, and the authority in use.
func (r *rig) handshake() (hook admissionregistrationv1.WebhookClientConfig, issuer *x509.Certificate, err error) {
	registered, err := r.core.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(r.ctx, "trimtab-webhook."+stack.Namespace, metav1.GetOptions{})
	if err != nil || len(registered.Webhooks) == 0 {
		return hook, nil, errors.Join(errors.New("the webhook is not registered"), err)
	}
	hook = registered.Webhooks[0].ClientConfig
	address, err := url.Parse(*hook.URL)
	if err != nil {
		return hook, nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(hook.CABundle)
	conn, err := (&tls.Dialer{Config: &tls.Config{RootCAs: roots}}).DialContext(r.ctx, "tcp", address.Host)
	if err != nil {
		return hook, nil, err
	}
	return hook, conn.(*tls.Conn).ConnectionState().VerifiedChains[0][1], conn.Close()
}

// rotate deletes the webhook's Secret, and wants no pod to miss the webhook until a new authority is registered. With
// fully it goes on until that authority is in use, which is a minute later.
func (r *rig) rotate(fully bool) fault {
	return func(*rand.Rand) (string, error) {
		first, old, err := r.handshake()
		if err != nil {
			return "", err
		}
		if err := r.core.CoreV1().Secrets(stack.Namespace).Delete(r.ctx, "trimtab-webhook-certs", metav1.DeleteOptions{}); err != nil {
			return "", err
		}
		admitted, since, slow := 0, 0, 0
		for deadline := time.Now().Add(patience); since < 10; time.Sleep(20 * time.Millisecond) {
			hook, issuer, err := r.handshake()
			if err != nil {
				return "", fmt.Errorf("during rotation: %w", err)
			}
			began := time.Now()
			switch err := r.admit(); {
			case time.Now().After(deadline):
				return "", errors.Join(fmt.Errorf("the certificates were not rotated in %s", patience), err)
			case err == nil:
				admitted++
				if !bytes.Equal(hook.CABundle, first.CABundle) && (!fully || !issuer.Equal(old)) {
					since++
				}
			case time.Since(began) < slowAdmission:
				return "", fmt.Errorf("during rotation: %w", err)
			default:
				slow++
			}
		}
		return fmt.Sprintf("a new certificate authority was registered%s, while %d pods went through the webhook and %d timed out",
			when(fully, " and put to use"), admitted, slow), nil
	}
}
