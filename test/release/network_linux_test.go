package release

import (
	"net"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

// podIP is a second address of the loopback interface, since an EndpointSlice may not hold one in 127.0.0.0/8.
const podIP = "192.0.2.1"

// rerunIsolated runs the test again, in a network namespace whose only interface is loopback. There the containers'
// fixed ports are free and closed to other hosts, and nothing that is dialled can leave the machine.
func rerunIsolated(t *testing.T, env ...string) {
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), "bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--unshare-user", "--unshare-net",
		"--uid", "0", "--gid", "0", "--cap-add", "CAP_NET_ADMIN", "--cap-add", "CAP_SETFCAP",
		self, "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=10m")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), t.Output(), t.Output()
	must(t, cmd.Run())
}

// addPodIP refuses to change any network but that of rerunIsolated.
func addPodIP(t *testing.T) {
	interfaces, err := net.Interfaces()
	must(t, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("the network is not isolated: %s is up", i.Name)
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	must(t, err)
	defer unix.Close(socket)
	alias, err := unix.NewIfreq("lo:pod")
	must(t, err)
	must(t, alias.SetInet4Addr(net.ParseIP(podIP).To4()))
	must(t, unix.IoctlIfreq(socket, unix.SIOCSIFADDR, alias))
}
