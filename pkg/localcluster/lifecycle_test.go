//go:build unix

package localcluster_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func listening(ctx context.Context, addresses ...string) error {
	for _, address := range addresses {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
			return errors.Join(fmt.Errorf("%s is listening", address), conn.Close())
		}
	}
	return nil
}

func TestPauseKeepsData(t *testing.T) {
	// No test of this package runs in parallel, so the shared cluster can be paused.
	f := sharedFixture(t)
	f.apply(pod("before", "", ""))
	f.Pause()
	if err := listening(t.Context(), f.Addresses()[0]); err != nil {
		t.Errorf("while paused: %v", err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := f.Resume(cancelled); !errors.Is(err, context.Canceled) {
		t.Errorf("Resume with a cancelled context: got %v", err)
	}
	f.Pause()
	must(t, f.Resume(t.Context()))
	must(t, f.Resume(t.Context()))
	f.apply(pod("after", "", ""))
	f.await("api/v1", "pods/before", `"phase":"Running"`)
	f.await("api/v1", "pods/after", `"phase":"Running"`)
	must(t, f.Err())
}

func TestCompactForgetsOlderVersions(t *testing.T) {
	f := sharedFixture(t)
	client, err := kubernetes.NewForConfig(f.Config())
	must(t, err)
	// The API server has no cache of Events, so etcd answers.
	list := func(version string) (string, error) {
		options := metav1.ListOptions{ResourceVersion: version}
		if version != "" {
			options.ResourceVersionMatch = metav1.ResourceVersionMatchExact
		}
		events, err := client.CoreV1().Events(metav1.NamespaceDefault).List(t.Context(), options)
		return events.ResourceVersion, err
	}
	old, err := list("")
	must(t, err)
	f.apply(pod("later", "", ""))
	_, err = list(old)
	must(t, err)
	recent, err := list("")
	must(t, err)

	must(t, f.Compact(t.Context(), recent))
	if _, err := list(old); !apierrors.IsResourceExpired(err) {
		t.Errorf("at an older version: got %v, want 410 Gone", err)
	}
	_, err = list(recent)
	must(t, err)
	if err := f.Compact(t.Context(), "latest"); err == nil || !strings.Contains(err.Error(), `"latest" is not a resourceVersion`) {
		t.Errorf("got %v, want the version refused", err)
	}
}

func TestClosedToOtherUsers(t *testing.T) {
	c := clustertest.Shared(t, localcluster.Options{})
	must(t, filepath.WalkDir(c.StateDir(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))

	own, err := tls.LoadX509KeyPair(filepath.Join(c.StateDir(), "etcd.crt"), filepath.Join(c.StateDir(), "etcd.key"))
	must(t, err)
	admin, err := tls.X509KeyPair(c.Config().CertData, c.Config().KeyData)
	must(t, err)
	for _, address := range c.Addresses()[1:] {
		for name, cert := range map[string]*tls.Certificate{"etcd's": &own, "the administrator's": &admin, "no": {}} {
			config, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(c.StateDir(), "etcd-ca.crt")}})
			must(t, err)
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return cert, nil }
			req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+address+"/version", http.NoBody)
			must(t, err)
			resp, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(req)
			if err == nil {
				must(t, resp.Body.Close())
			}
			if got, want := err == nil, cert == &own; got != want {
				t.Errorf("%s with %s certificate: answered = %v (%v), want %v", address, name, got, err, want)
			}
		}
	}
}

func TestDirIsReusedButNotShared(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a, b")
	first := newFixture(t, clustertest.Start(t, localcluster.Options{Dir: dir, NoControllers: true}))
	first.apply(pod("p", "", "serviceAccountName: absent"))
	mine := []string{filepath.Join(dir, "etcd"), filepath.Join(first.StateDir(), "notes.txt")}
	for _, path := range mine {
		must(t, os.WriteFile(path, []byte("mine"), 0o600))
	}

	_, err := localcluster.Start(t.Context(), localcluster.Options{Dir: dir})
	wantError(t, err, "in use by a running cluster")
	first.await("api/v1", "pods/p", `"phase":"Pending"`)

	must(t, first.Stop())
	<-first.Done()
	must(t, first.Err())
	must(t, listening(t.Context(), first.Addresses()...))
	wantError(t, first.Resume(t.Context()), "stopped")

	second := newFixture(t, clustertest.Start(t, localcluster.Options{Dir: dir, NoWorkloads: true}))
	if _, err := second.kube.CoreV1().Namespaces().Get(t.Context(), first.ns, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the earlier run's namespace: got %v, want NotFound", err)
	}
	for _, path := range mine {
		if text, err := os.ReadFile(path); string(text) != "mine" {
			t.Errorf("%s: got %q, %v", path, text, err)
		}
	}

	must(t, second.KillEtcd())
	<-second.Done()
	wantError(t, second.Err(), "etcd exited (signal: killed)")
	must(t, second.Stop())
	must(t, listening(t.Context(), second.Addresses()...))
}

func TestTakenPortIsRetried(t *testing.T) {
	bin := clustertest.Shared(t, localcluster.Options{}).BinDir()
	assets := t.TempDir()
	for _, name := range []string{"etcd", "kube-apiserver"} {
		script := fmt.Sprintf(`#!/bin/sh
[ -e "$0.tried" ] && exec '%s' "$@"
: >"$0.tried"; echo "bind: address already in use"; exit 1`, filepath.Join(bin, name))
		must(t, os.WriteFile(filepath.Join(assets, name), []byte(script), 0o700))
	}
	t.Setenv("TRIMTAB_CLUSTER_SOURCE", "")
	t.Setenv("TRIMTAB_ASSETS", assets)
	c := clustertest.Start(t, localcluster.Options{NoControllers: true})
	if c.BinDir() != assets {
		t.Errorf("ran the binaries in %s, want %s", c.BinDir(), assets)
	}

	// Unguarded, the processes could outlive this one.
	must(t, c.KillWatchdog())
	<-c.Done()
	wantError(t, c.Err(), "watchdog")
	must(t, c.Stop())
	if _, err := os.Stat(c.StateDir()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the temporary directory after Stop: got %v, want it gone", err)
	}
}

func TestSurvivesCtrlCButNotItsParent(t *testing.T) {
	const childEnv = "LOCALCLUSTER_TEST_PARENT"
	if os.Getenv(childEnv) != "" {
		beParent(t)
		return
	}
	clustertest.Shared(t, localcluster.Options{}) // Skips, or installs the binaries.
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=10m")
	parent.Env = append(parent.Environ(), childEnv+"=1", "TMPDIR="+t.TempDir())
	parent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdout, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	lines := bufio.NewScanner(stdout)
	expect := func(prefix string) string {
		t.Helper()
		lines.Scan()
		text, ok := strings.CutPrefix(lines.Text(), prefix)
		if !ok {
			t.Fatalf("the parent said %q, want %q", lines.Text(), prefix)
		}
		return text
	}

	addresses := strings.Fields(expect("listening "))
	must(t, syscall.Kill(-parent.Process.Pid, syscall.SIGINT))
	expect("still serving")
	must(t, parent.Process.Kill())
	wantError(t, parent.Wait(), "killed")
	clustertest.Eventually(t, "the ports to close", func() error { return listening(t.Context(), addresses...) })
}

func beParent(t *testing.T) {
	t.Helper()
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	c := clustertest.Start(t, localcluster.Options{NoControllers: true})
	fmt.Println("listening", strings.Join(c.Addresses(), " "))
	<-interrupts
	newFixture(t, c).apply(pod("p", "", ""))
	fmt.Println("still serving")
	<-c.Done()
}
