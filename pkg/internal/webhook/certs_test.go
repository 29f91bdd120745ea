package webhook

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func (r *rig) secret() *corev1.Secret {
	return must(r.admin.CoreV1().Secrets(r.namespace).Get(r.t.Context(), SecretName(component), metav1.GetOptions{}))(r.t)
}

func (r *rig) stored() authorities { return parseAuthorities(r.secret().Data[secretKey], time.Time{}) }

func (r *rig) awaitBundle(size int) {
	r.t.Helper()
	clustertest.Eventually(r.t, "the caBundle", func() error {
		if got := len(parseAuthorities(r.mutating().Webhooks[0].ClientConfig.CABundle, time.Time{})); got != size {
			return fmt.Errorf("it has %d authorities, want %d", got, size)
		}
		return nil
	})
}

// handshake connects as the API server would, and returns the authority that signed the replica's certificate.
func (p *replica) handshake(host string, bundle []byte) (*x509.Certificate, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: host}}
	conn, err := dialer.DialContext(p.rig.t.Context(), "tcp", p.opts.Listener.Addr().String())
	if err != nil {
		return nil, err
	}
	return conn.(*tls.Conn).ConnectionState().VerifiedChains[0][1], conn.Close()
}

func TestNoRequestFailsDuringRotation(t *testing.T) {
	r := newRig(t)
	hook := r.hook("stamp", true, stamp)
	replicas := []*replica{r.replica("", hook).start().settle(), r.replica("", hook).start().settle()}
	clustertest.Eventually(t, "a mutation", func() error { return r.stamped("stamp") })

	var requests atomic.Int64
	var finished atomic.Bool
	var load sync.WaitGroup
	defer load.Wait()
	defer finished.Store(true)
	load.Go(func() {
		for !finished.Load() {
			if err := r.stamped("stamp"); err != nil {
				t.Errorf("request %d: %v", requests.Load(), err)
			}
			requests.Add(1)
		}
	})
	// pass moves the clock, once some more requests have gone through.
	pass := func(d time.Duration) {
		t.Helper()
		enough := requests.Load() + 10
		clustertest.Eventually(t, "more requests", func() error {
			if got := requests.Load(); got < enough {
				return fmt.Errorf("%d of %d", got, enough)
			}
			return nil
		})
		r.ahead.Add(int64(d))
		for _, p := range replicas {
			p.repass()
		}
	}
	wantIssuer := func(when string, want authority) {
		t.Helper()
		for _, p := range replicas {
			if got := must(p.handshake("127.0.0.1", r.mutating().Webhooks[0].ClientConfig.CABundle))(t); !got.Equal(want.cert) {
				t.Fatalf("%s: served by %s, want %s", when, got.Subject, want.cert.Subject)
			}
		}
	}

	first := r.stored()[0]
	pass(41 * time.Minute)
	r.awaitBundle(2)
	pass(0)
	wantIssuer("just after renewal", first)
	pass(trustDelay)
	second := r.stored()[1]
	wantIssuer("once the successor is trusted", second)

	if err := r.admin.CoreV1().Secrets(r.namespace).Delete(t.Context(), SecretName(component), metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	pass(0)
	pass(0)
	wantIssuer("just after the Secret's deletion", second)
	pass(trustDelay)
	third := r.stored().signers()[0]
	if third.cert.Equal(second.cert) {
		t.Fatal("the deleted authority came back")
	}
	wantIssuer("once the replacement is trusted", third)
	pass(0)
	t.Logf("%d requests", requests.Load())
}

func TestAnExpiredAuthorityIsDropped(t *testing.T) {
	r := newRig(t)
	p := r.replica("hooks", r.hook("a", true, stamp)).start().settle()
	first := r.stored()[0]
	// No watch fires: the replica's own timer has to.
	r.ahead.Store(int64(time.Until(first.cert.NotAfter) - 20*time.Minute - time.Second))
	p.keeper.poke()
	r.awaitBundle(2)
	r.ahead.Store(int64(time.Until(first.cert.NotAfter) - time.Second))
	p.keeper.poke()
	r.awaitBundle(1)
	if r.stored().has(first.cert) {
		t.Error("the expired authority is still stored")
	}
}

func TestADamagedSecretHeals(t *testing.T) {
	r := newRig(t)
	secrets := r.admin.CoreV1().Secrets(r.namespace)
	must(secrets.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: SecretName(component)},
		StringData: map[string]string{secretKey: "nonsense", "note": "keep me"},
	}, metav1.CreateOptions{}))(t)
	p := r.replica("hooks", r.hook("a", true, stamp)).start().settle()
	r.awaitBundle(1)

	secret := r.secret()
	secret.Data[secretKey] = secret.Data[secretKey][:100]
	must(secrets.Update(t.Context(), secret, metav1.UpdateOptions{}))(t)
	r.awaitBundle(2)
	must(p.handshake("hooks."+r.namespace+".svc", r.mutating().Webhooks[0].ClientConfig.CABundle))(t)
	if got := string(r.secret().Data["note"]); got != "keep me" {
		t.Errorf("the user's key holds %q", got)
	}
}

func TestCreationNeverOverwrites(t *testing.T) {
	r := newRig(t)
	p := r.replica("hooks", r.hook("a", true, stamp)).start().settle()
	want := r.secret().Data[secretKey]
	err := p.keeper.certs.secret.put(t.Context(), &corev1.Secret{Data: map[string][]byte{secretKey: []byte("late")}})
	if !lostRace(err) || !bytes.Equal(want, r.secret().Data[secretKey]) {
		t.Errorf("got the error %v, want a conflict and no change", err)
	}
}

func TestAKeyOfAnotherAuthorityIsIgnored(t *testing.T) {
	now := time.Now()
	a, errA := newAuthority("a", now, time.Hour)
	b, errB := newAuthority("b", now, 2*time.Hour)
	data, err := authorities{b, {cert: a.cert, key: b.key}, b}.encode()
	if err := errors.Join(errA, errB, err); err != nil {
		t.Fatal(err)
	}
	got := parseAuthorities(data, now)
	if len(got) != 2 || !got[0].cert.Equal(a.cert) || got[0].key != nil || !b.key.Equal(got[1].key) {
		t.Errorf("got %v, want a without a key, then b with its own", got)
	}
}
