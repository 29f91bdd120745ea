package reconcilertest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/kubeconfig"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Cluster is an administrator's view of a row's cluster. It reads from the API server, and no fault applies to it.
type Cluster struct {
	run    *run
	name   string
	user   string
	groups []string
}

// In returns the view of another cluster.
func (c *Cluster) In(cluster string) *Cluster {
	c.run.reach(cluster)
	return &Cluster{c.run, cluster, c.user, c.groups}
}

// Config builds clients of any library. They work until the row ends.
func (c *Cluster) Config() *rest.Config {
	config := c.run.config(c.run.cluster(c.name), nil)
	if c.user != "" {
		config.Impersonate = rest.ImpersonationConfig{UserName: c.user, Groups: append(slices.Clone(c.groups), "system:masters")}
	}
	return config
}

// Get returns the live object that obj names, or an error that satisfies errors.IsNotFound.
func Get[T reconciler.Object](ctx context.Context, c *Cluster, obj T) (live T, _ error) {
	docs, err := encode(&c.run.options, obj)
	if err != nil {
		return live, err
	}
	found, err := c.send(ctx, http.MethodGet, docs[0].object, "", nil)
	if err != nil {
		return live, err
	}
	live = kube.New[T]()
	return live, decodeInto(found, live)
}

// List returns the live objects of like's kind, sorted, in its namespace or with none in all.
func List[T reconciler.Object](ctx context.Context, c *Cluster, like T) ([]T, error) {
	kind, err := c.run.options.kindOf(like)
	if err != nil {
		return nil, err
	}
	found, err := c.list(ctx, kind, like.GetNamespace())
	items := make([]T, len(found))
	for i := range found {
		items[i] = kube.New[T]()
		err = errors.Join(err, decodeInto(found[i], items[i]))
	}
	return items, err
}

// remoteSuffix ends the host of each cluster of a row. No such name can resolve.
const remoteSuffix = ".clusters.invalid"

// Kubeconfig returns a kubeconfig for another cluster of the row, to put where the controller looks for one.
// [kubeconfig.Read] then leads it there, as an administrator. The cluster starts with the table's CRDs. Any other
// kubeconfig leads to a server that never answers.
func Kubeconfig(cluster string) []byte {
	return fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: row
contexts: [{name: row, context: {cluster: row, user: row}}]
clusters: [{name: row, cluster: {server: %q}}]
users: [{name: row, user: {token: none}}]
`, "https://"+cluster+remoteSuffix)
}

// readKubeconfig keeps the checks of the real reader, and never lets a row reach a server that is not its own.
func (r *run) readKubeconfig(p *process, data []byte) (*rest.Config, error) {
	given, err := kubeconfig.Read(context.Background(), data)
	if err != nil {
		return nil, err
	}
	name, ok := strings.CutSuffix(strings.TrimPrefix(given.Host, "https://"), remoteSuffix)
	if !ok || name == "" {
		return &rest.Config{Host: given.Host, Transport: nowhere{errors.New("connection refused: the row has no such cluster")}}, nil
	}
	r.reach(name)
	config := r.config(r.cluster(name), p)
	if !r.isReal() {
		config.Host = given.Host
	}
	return config, nil
}

// nowhere fails every request.
type nowhere struct{ err error }

// CloseIdleConnections keeps client-go from logging that it cannot.
func (nowhere) CloseIdleConnections() {}

func (n nowhere) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
	return nil, n.err
}

func decodeInto(live *object, into runtime.Object) error {
	data, err := json.Marshal(live.Object)
	if err != nil {
		return err
	}
	return kjson.Unmarshal(data, into)
}

var errNotServed = errors.New("the cluster does not serve the kind")

func (c *Cluster) resource(kind schema.GroupVersionKind) (kube.Resource, error) {
	resource, ok := c.run.cluster(c.name).mapping(kind)
	if !ok {
		return resource, fmt.Errorf("%w %s in %s", errNotServed, kind.Kind, kind.GroupVersion())
	}
	return resource, nil
}

// patch is the body of a PATCH.
type patch struct {
	kind types.PatchType
	data []byte
}

// send makes a request about an object. A POST or PUT sends the object itself.
func (c *Cluster) send(ctx context.Context, method string, obj *object, subresource string, p *patch) (*object, error) {
	resource, err := c.resource(obj.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	return send(ctx, client, resource, method, obj, subresource, p)
}

func send(ctx context.Context, client rest.Interface, resource kube.Resource, method string, obj *object, subresource string, p *patch) (*object, error) {
	name := obj.GetName()
	if method == http.MethodPost {
		name = ""
	} else if name == "" {
		return nil, fmt.Errorf("the %s has no name", obj.GetKind())
	}
	request := client.Verb(method).AbsPath(resource.Path(cmp.Or(obj.GetNamespace(), "default"), name), subresource).MaxRetries(0)
	switch method {
	case http.MethodPost, http.MethodPut:
		data, err := json.Marshal(obj.Object)
		if err != nil {
			return nil, err
		}
		p = &patch{types.PatchType(runtime.ContentTypeJSON), data}
	case http.MethodDelete:
		request.Body([]byte(`{"gracePeriodSeconds":0,"propagationPolicy":"Background"}`)).SetHeader("Content-Type", runtime.ContentTypeJSON)
	}
	if p != nil {
		request.Body(p.data).SetHeader("Content-Type", string(p.kind)).Param("fieldManager", rowClient).Param("fieldValidation", "Strict")
	}
	body, err := kube.Body(ctx, request)
	if err != nil {
		return nil, err
	}
	reply := &object{}
	return reply, kjson.Unmarshal(body, &reply.Object)
}

func (c *Cluster) client() (*rest.RESTClient, error) {
	config := c.Config()
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	return kube.JSONClient(config, client)
}

// find returns nil for an object that does not exist.
func (c *Cluster) find(ctx context.Context, obj *object) (*object, error) {
	// A name that no path can hold is left to the client to refuse.
	if server, name := c.run.cluster(c.name).server, obj.GetName(); server != nil && name != "" && len(rest.IsValidPathSegmentName(name)) == 0 {
		if live, ok := server.Get(obj.GroupVersionKind(), cmp.Or(obj.GetNamespace(), "default"), name); ok {
			return live, nil
		}
	}
	live, err := c.send(ctx, http.MethodGet, obj, "", nil)
	if apierrors.IsNotFound(err) || errors.Is(err, errNotServed) {
		return nil, nil
	}
	return live, err
}

func (c *Cluster) list(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]*object, error) {
	resource, ok := c.run.cluster(c.name).mapping(kind)
	if !ok {
		return nil, nil
	}
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	return listAt(ctx, client, resource.Path(namespace, ""))
}

func listAt(ctx context.Context, client rest.Interface, path string) ([]*object, error) {
	body, err := kube.Body(ctx, client.Get().AbsPath(path))
	if err != nil {
		return nil, err
	}
	var list unstructured.UnstructuredList
	err = list.UnmarshalJSON(body)
	items := make([]*object, len(list.Items))
	for i := range items {
		items[i] = &list.Items[i]
	}
	return items, err
}
