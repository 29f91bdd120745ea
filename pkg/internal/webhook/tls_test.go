package webhook

import (
	"crypto/tls"
	"net"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestTheLeastTLSVersionComesFromTheEnvironment(t *testing.T) {
	options := Options{
		Client: kubernetes.NewForConfigOrDie(&rest.Config{}), Listener: &net.TCPListener{}, Namespace: "n", Component: "c", Service: "s",
	}
	for value, want := range map[string]uint16{"": tls.VersionTLS12, "1.3": tls.VersionTLS13, "ancient": 0} {
		t.Setenv("WEBHOOK_TLS_MIN_VERSION", value)
		if s, err := New(options); (err != nil) != (want == 0) || err == nil && s.tls.MinVersion != want {
			t.Errorf("with %q: the error is %v, want the version %x", value, err, want)
		}
	}
}
