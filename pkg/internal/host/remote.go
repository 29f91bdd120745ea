package host

import (
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// Remote is a host's connection to another cluster.
type Remote struct {
	host    *Host
	cluster *kube.Cluster
}

// Connected is the public type that embeds a [Remote]. This method reaches into it, and importers cannot.
type Connected interface{ connected() *Remote }

func (r *Remote) connected() *Remote { return r }

// Connect prepares a connection without making a request.
func (h *Host) Connect(name string, config *rest.Config) (Remote, error) {
	cluster, err := kube.NewCluster(name, config, h.Instruments.Request)
	return Remote{h, cluster}, err
}

// ClusterOf is the connection itself.
func ClusterOf(c Connected) *kube.Cluster { return c.connected().cluster }

// Disconnect stops the cluster's caches, and runs the keys that read them.
func Disconnect(c Connected) {
	r := c.connected()
	r.cluster.Close()
	r.host.Caches.Disconnect(r.cluster)
}
