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

// Connect prepares a connection without making a request.
func (h *Host) Connect(name string, config *rest.Config) (*Remote, error) {
	cluster, err := kube.NewCluster(name, config, h.Instruments.Request)
	if err != nil {
		return nil, err
	}
	return &Remote{h, cluster}, nil
}

// Cluster is the connection itself.
func (r *Remote) Cluster() *kube.Cluster { return r.cluster }

// Close stops the cluster's caches, and runs the keys that read them.
func (r *Remote) Close() {
	r.cluster.Close()
	r.host.Caches.Disconnect(r.cluster)
}
