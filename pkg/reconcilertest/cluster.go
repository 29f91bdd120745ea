package reconcilertest

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/runner"
)

// Cluster is an administrator's view of a row's cluster. It reads from the API server, and no fault applies to it.
type Cluster struct {
	run    *runner.Run
	name   string
	user   string
	groups []string
}

// In returns the view of another cluster.
func (c *Cluster) In(cluster string) *Cluster {
	c.run.Clusters.Reach(cluster)
	return &Cluster{c.run, cluster, c.user, c.groups}
}

// Config builds clients of any library. They work until the row ends.
func (c *Cluster) Config() *rest.Config { return c.client().Config() }

func (c *Cluster) client() *cluster.Client { return c.run.Clusters.Admin(c.name, c.user, c.groups...) }

// Get returns the live object that obj names, or an error that satisfies errors.IsNotFound.
func Get[T reconciler.Object](ctx context.Context, c *Cluster, obj T) (live T, _ error) {
	docs, err := c.run.Loader().Load(obj)
	if err != nil {
		return live, err
	}
	found, err := c.client().Send(ctx, http.MethodGet, docs[0].Object, "", nil)
	if err != nil {
		return live, err
	}
	live = kube.New[T]()
	return live, objects.DecodeInto(found, live)
}

// List returns the live objects of like's kind, sorted, in its namespace or with none in all.
func List[T reconciler.Object](ctx context.Context, c *Cluster, like T) ([]T, error) {
	kind, err := c.run.Loader().KindOf(like)
	if err != nil {
		return nil, err
	}
	found, err := c.client().List(ctx, kind, like.GetNamespace())
	items := make([]T, len(found))
	for i := range found {
		items[i] = kube.New[T]()
		err = errors.Join(err, objects.DecodeInto(found[i], items[i]))
	}
	return items, err
}

// Kubeconfig returns a kubeconfig for another cluster of the row, to put where the controller looks for one.
// [github.com/trimtab-dev/trimtab/pkg/kubeconfig.Read] then leads it there, as an administrator. The cluster starts with the table's CRDs. Any other
// kubeconfig leads to a server that never answers.
func Kubeconfig(name string) []byte {
	return fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: row
contexts: [{name: row, context: {cluster: row, user: row}}]
clusters: [{name: row, cluster: {server: %q}}]
users: [{name: row, user: {token: none}}]
`, "https://"+name+cluster.RemoteSuffix)
}
