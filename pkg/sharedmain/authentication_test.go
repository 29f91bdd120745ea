package sharedmain_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/trimtab-dev/trimtab/pkg/admission"
	"github.com/trimtab-dev/trimtab/pkg/authentication"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
)

var robots = authentication.Define("robots", func(context.Context) (authentication.Authenticator, error) {
	return func(_ context.Context, spec authenticationv1.TokenReviewSpec) (authenticationv1.TokenReviewStatus, error) {
		robot := authenticationv1.TokenReviewStatus{Authenticated: true, User: authenticationv1.UserInfo{Username: "robot"}}
		switch spec.Token {
		case "good":
			return robot, nil
		case "secret-error":
			return robot, errors.New("cannot look up " + spec.Token)
		case "secret-panic":
			panic(spec.Token)
		}
		return authenticationv1.TokenReviewStatus{}, nil
	}, nil
})

// writeClientCA returns a client certificate that only the new file vouches for.
func writeClientCA(t *testing.T, file string) tls.Certificate {
	_, key, _ := ed25519.GenerateKey(rand.Reader)
	ca := testkit.Must(cert.NewSelfSignedCACert(cert.Config{CommonName: "client"}, key))(t)
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: ca.Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{ca.Raw}, PrivateKey: key}
}

// post returns a reply's code and body, or the error.
func post(t *testing.T, config *tls.Config, url, body string) string {
	req := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body)))(t)
	resp, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return "refused: " + err.Error()
	}
	defer resp.Body.Close()
	return fmt.Sprintf("%d %s", resp.StatusCode, testkit.Must(io.ReadAll(resp.Body))(t))
}

func tokenReview(version, token string) string {
	return fmt.Sprintf(`{"apiVersion":"authentication.k8s.io/%s","kind":"TokenReview","spec":{"token":%q}}`, version, token)
}

func TestTokenReviews(t *testing.T) {
	rig, dir := newRig(t), t.TempDir()
	config := writeCertificate(t, dir).Transport.(*http.Transport).TLSClientConfig
	p := run(t, rig, nil, []string{"--authentication-address=127.0.0.1:0", "--authentication-cert-dir=" + dir}, robots)
	serves(t, p.Probes, "/readyz", "^200")
	for _, tc := range []struct{ body, want string }{
		{tokenReview("v1", "good"), `^200 .*k8s.io/v1","status":\{"authenticated":true,"user":\{"username":"robot"`},
		{tokenReview("v1beta1", "good"), `^200 .*k8s.io/v1beta1","status":\{"authenticated":true`},
		{tokenReview("v1", "secret-unknown"), `^200 .*"status":\{"user":\{\}\}`},
		{tokenReview("v1", "secret-error"), "^500 "},
		{tokenReview("v1", "secret-panic"), "^500 "},
		{tokenReview("v1", ""), "^400 "},
		{`{"apiVersion":"v1","kind":"Pod","spec":{"token":"good"}}`, "^400 "},
		{"{", "^400 "},
	} {
		if got := post(t, config, "https://"+p.Authentication+"/robots", tc.body); !regexp.MustCompile(tc.want).MatchString(got) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %q, want %s and no token", tc.body, got, tc.want)
		}
	}
	if log := p.log.String(); !strings.Contains(log, "cannot look up [token]") || strings.Contains(log, "secret-") {
		t.Errorf("the log must have the error and no token:\n%s", log)
	}
}

func TestClientCertificates(t *testing.T) {
	rig, dir := newRig(t), t.TempDir()
	ca := filepath.Join(dir, "client-ca.crt")
	writeCertificate(t, dir)
	first := writeClientCA(t, ca)
	handler := admission.Define("guard", func(context.Context) (*admission.Handler, error) {
		return admission.Validate(func(context.Context, *widget) error { return nil },
			admission.NamespaceSelector(metav1.LabelSelector{MatchLabels: map[string]string{"no": "namespace"}}))
	})
	p := run(t, rig, nil, []string{"--authentication-address=127.0.0.1:0", "--authentication-cert-dir=" + dir, "--webhook-client-ca=" + ca}, robots, handler)
	serves(t, p.Probes, "/readyz", "^200")
	registered := testkit.Must(rig.Kube.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(t.Context(), "test."+rig.Namespace, metav1.GetOptions{}))(t)

	check := func(who, authentication, admission string, certificates ...tls.Certificate) {
		t.Helper()
		for url, want := range map[string]string{"https://" + p.Authentication + "/robots": authentication, *registered.Webhooks[0].ClientConfig.URL: admission} {
			if got := post(t, &tls.Config{InsecureSkipVerify: true, Certificates: certificates}, url, "{"); !strings.HasPrefix(got, want) {
				t.Errorf("%s at %s: got %q, want %s", who, url, got, want)
			}
		}
	}
	check("no certificate", "refused", "403")
	check("the CA's certificate", "400", "400", first)
	second := writeClientCA(t, ca)
	check("the former CA's certificate", "refused", "refused", first)
	check("the new CA's certificate", "400", "400", second)
}
