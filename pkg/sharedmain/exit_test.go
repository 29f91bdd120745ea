package sharedmain_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
)

// gated announces itself, and finishes when its standard input is closed.
func gated(ctx context.Context, w *widget) error {
	fmt.Fprintln(os.Stderr, "reconciling")
	closed := make(chan struct{})
	go func() {
		_, _ = os.Stdin.Read(make([]byte, 1))
		close(closed)
	}()
	select {
	case <-closed:
		return copyValue(ctx, w)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// child has no environment: no kubeconfig, namespace or cluster but what its arguments give.
func child(t *testing.T, args ...string) (*exec.Cmd, *output) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testkit.Must(os.Executable())(t), append(freePorts[:3:3], args...)...)
	log := &output{}
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{childEnv + "=1", "HOME=" + t.TempDir()}, log, log
	return cmd, log
}

func kubeconfigFlag(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return "--kubeconfig=" + path
}

func TestWhatCannotStartSaysSoInOneLine(t *testing.T) {
	rig := newRig(t)
	listen := func() net.Listener {
		return testkit.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	}
	taken, closed := listen(), listen()
	defer taken.Close()
	_ = closed.Close()
	kubeconfig := func(cluster, user string) string {
		return kubeconfigFlag(t, fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {%s}}], users: [{name: u, user: {%s}}]}`, cluster, user))
	}
	good := kubeconfigFlag(t, string(rig.Cluster.Kubeconfig()))
	server := fmt.Sprintf("server: %q", rig.Cluster.Config().Host)

	for _, tc := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{"--wrkers=2"}, 2, "not defined: -wrkers"},
		{[]string{"--kube-api-burst=5"}, 2, "needs --kube-api-qps"},
		{[]string{"--metrics-cert-dir=/certs"}, 2, "needs --metrics-secure"},
		{[]string{good, "--metrics-secure", "--metrics-cert-dir=" + t.TempDir()}, 2, "tls.crt.*no such file"},
		{[]string{"--workers=many"}, 2, `invalid value "many"`},
		{[]string{"--buckets=0"}, 2, "--buckets must be"},
		{[]string{"--log-level=loud"}, 2, "loud"},
		{[]string{"stray"}, 2, `unexpected argument "stray"`},
		{[]string{"--controllers=other"}, 2, "choose from gated"},
		{nil, 2, "give --kubeconfig"},
		{[]string{"--kubeconfig=/no/such/file"}, 2, "no such file"},
		{[]string{kubeconfigFlag(t, "clusters: [\n\t{")}, 2, "cannot read the kubeconfig"},
		{[]string{kubeconfigFlag(t, "")}, 2, "no cluster is configured"},
		{[]string{good, "--context=other"}, 2, "other"},
		{[]string{kubeconfig(server+", certificate-authority-data: Z2FyYmFnZQ==", "")}, 2, "cannot use the kubeconfig"},
		{[]string{good, "--metrics-address=localhost:99999"}, 2, "--metrics-address"},
		{[]string{good, "--probe-address=" + taken.Addr().String()}, 1, "address already in use.*--probe-address"},
		{[]string{kubeconfig(fmt.Sprintf(`server: "https://%s"`, closed.Addr()), "")}, 1, "cannot reach the cluster.*refused"},
		{[]string{kubeconfig(server+", insecure-skip-tls-verify: true", "token: wrong")}, 1, "does not accept the credentials"},
	} {
		cmd, log := child(t, tc.args...)
		_ = cmd.Run()
		if code := cmd.ProcessState.ExitCode(); code != tc.code || !regexp.MustCompile(`^child: .*`+tc.want+`.*\n$`).MatchString(log.String()) {
			t.Errorf("%v: exit %d with %q; want %d and one line with %q", tc.args, code, log, tc.code, tc.want)
		}
	}

	cmd, log := child(t, "--help")
	if err := cmd.Run(); err != nil || !strings.Contains(log.String(), "from gated") {
		t.Errorf("--help: %v with %q", err, log)
	}
}

func holders(t *testing.T, rig *testkit.Rig) (held int) {
	t.Helper()
	for _, lease := range testkit.Must(rig.Kube.CoordinationV1().Leases(rig.Namespace).List(t.Context(), metav1.ListOptions{}))(t).Items {
		if holder := lease.Spec.HolderIdentity; holder != nil && *holder != "" {
			held++
		}
	}
	return held
}

func TestSIGTERMDrainsAndReleasesTheLease(t *testing.T) {
	for name, finishes := range map[string]bool{"in time": true, "cancelled": false} {
		t.Run(name, func(t *testing.T) {
			rig := newRig(t)
			rig.Create("Widget", "a", spec{Value: "done"})
			timeout, want := "1h", "done"
			if !finishes {
				timeout, want = "100ms", ""
			}
			cmd, log := child(t, kubeconfigFlag(t, string(rig.Cluster.Kubeconfig())), "--system-namespace="+rig.Namespace, "--drain-timeout="+timeout)
			gate := testkit.Must(cmd.StdinPipe())(t)
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			await(t, log.String, "reconciling")
			if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
				t.Fatal(err)
			}
			await(t, log.String, "Draining")
			if finishes {
				if holders(t, rig) == 0 {
					t.Error("the Lease was released while a reconcile ran")
				}
				_ = gate.Close()
			}
			err := cmd.Wait()
			if got := rig.Get("Widget", "a").Status.Value; err != nil || got != want || holders(t, rig) != 0 {
				t.Errorf("exit: %v; status %q, want %q; %d Leases held; log:\n%s", err, got, want, holders(t, rig), log)
			}
		})
	}
}
