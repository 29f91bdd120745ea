package clustertest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
)

const patience = 90 * time.Second

type outcome struct {
	cluster *localcluster.Cluster
	err     error
}

var shared struct {
	sync.Mutex
	// clusters is nil unless Main is running. Its keys spell out the options, apart from Progress.
	clusters map[string]outcome
}

// Main runs the tests, stops the shared clusters and exits. A package that uses
// [Shared] needs:
//
//	func TestMain(m *testing.M) { clustertest.Main(m) }
func Main(m *testing.M) {
	shared.clusters = map[string]outcome{}
	code := m.Run()
	for _, o := range shared.clusters {
		if o.err != nil {
			continue
		}
		if err := errors.Join(o.cluster.Err(), o.cluster.Stop()); err != nil {
			fmt.Fprintln(os.Stderr, "shared cluster:", err)
			code = max(code, 1)
		}
	}
	os.Exit(code)
}

// Shared returns the test binary's cluster for options, starting it on first use.
// Different options give different clusters. A test must not stop or pause it:
// use [Start] for that.
func Shared(t testing.TB, options localcluster.Options) *localcluster.Cluster {
	t.Helper()
	skipIfShort(t)
	shared.Lock()
	defer shared.Unlock()
	if shared.clusters == nil {
		t.Fatal("clustertest.Shared needs: func TestMain(m *testing.M) { clustertest.Main(m) }")
	}
	quiet := options
	quiet.Progress = nil
	key := fmt.Sprintf("%#v", quiet)
	o, ok := shared.clusters[key]
	if !ok {
		o.cluster, o.err = start(options)
		shared.clusters[key] = o
	}
	if o.err != nil {
		t.Fatalf("starting the shared cluster: %v", o.err)
	}
	if err := o.cluster.Err(); err != nil {
		t.Fatalf("the shared cluster has failed: %v", err)
	}
	return o.cluster
}

// Start returns a cluster for this test alone, and stops it when the test ends.
func Start(t testing.TB, options localcluster.Options) *localcluster.Cluster {
	t.Helper()
	skipIfShort(t)
	cluster, err := start(options)
	if err != nil {
		t.Fatalf("starting a cluster: %v", err)
	}
	t.Cleanup(func() {
		if err := cluster.Stop(); err != nil {
			t.Errorf("stopping the cluster: %v", err)
		}
	})
	return cluster
}

func start(options localcluster.Options) (*localcluster.Cluster, error) {
	if options.Progress == nil {
		options.Progress = os.Stderr
	}
	return localcluster.Start(context.Background(), options)
}

func skipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a real control plane, which -short leaves out")
	}
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Namespace creates a namespace named after the test, with its default
// ServiceAccount. When the test ends its deletion is requested, not awaited.
func Namespace(t testing.TB, cluster *localcluster.Cluster) string {
	t.Helper()
	core, err := corev1client.NewForConfig(cluster.Config())
	if err != nil {
		t.Fatal(err)
	}
	prefix := notInName.ReplaceAllString(strings.ToLower(t.Name()), "-")
	prefix = strings.Trim(prefix[:min(len(prefix), 40)], "-") + "-"
	ns, err := core.Namespaces().Create(t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: prefix}}, metav1.CreateOptions{})
	if err != nil {
		t.Fatalf("creating a namespace: %v", err)
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		// The test may well have deleted it, or stopped its cluster.
		if err := core.Namespaces().Delete(ctx, ns.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			t.Logf("deleting namespace %s: %v", ns.Name, err)
		}
	})
	_, err = core.ServiceAccounts(ns.Name).Create(t.Context(),
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		t.Fatalf("creating the default ServiceAccount: %v", err)
	}
	return ns.Name
}

// Eventually polls check until it returns nil. After 90 seconds it ends the
// test, reporting what was awaited and the last error.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", patience, what, err)
			return
		}
		time.Sleep(pause)
	}
}
