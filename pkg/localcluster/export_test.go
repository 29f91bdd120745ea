package localcluster

import (
	"net/url"
	"os"
	"strings"
)

// Addresses returns every address that the cluster listens on, the API server's first.
func (c *Cluster) Addresses() []string {
	addresses := []string{strings.TrimPrefix(loopbackURL(c.apiPort), "https://")}
	for _, arg := range c.etcd.cmd.Args {
		if flag, value, _ := strings.Cut(arg, "="); strings.HasPrefix(flag, "--listen-") {
			u, _ := url.Parse(value)
			addresses = append(addresses, u.Host)
		}
	}
	return addresses
}

func (c *Cluster) BinDir() string   { return c.bin }
func (c *Cluster) StateDir() string { return c.dir.path }
func (c *Cluster) KillEtcd() error  { return c.etcd.cmd.Process.Kill() }

func (c *Cluster) KillWatchdog() error {
	watchdog, err := os.FindProcess(c.group.ID())
	if err != nil {
		return err
	}
	return watchdog.Kill()
}
