package apiserver

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"
)

// maxBodyBytes is kube-apiserver's limit on a request body.
const maxBodyBytes = 3 << 20

// ErrClosed is the transport error of a request made after Close.
var ErrClosed = errors.New("the in-memory API server is closed")

// Options configures a Server.
type Options struct {
	// Seed varies UIDs and generated names. Equal seeds give equal values.
	Seed uint64
	// Offset shifts the resourceVersions, cluster IPs and node ports that are handed out.
	Offset int
	// OwnerPermissions turns on the admission plugin OwnerReferencesPermissionEnforcement.
	OwnerPermissions bool
}

// Server is one cluster's API server, garbage collector, and namespace and CRD controllers. It is safe for
// concurrent use. Make and use it inside a single synctest bubble, or outside all of them.
type Server struct {
	seed             uint64
	ownerPermissions bool

	mu          sync.Mutex
	closed      bool
	version     int64 // the newest resourceVersion
	objects     map[schema.GroupResource]map[key]*entry
	history     []commit
	definitions map[string]installed // by CRD name
	serials     map[key]int          // how often a name, or a generateName prefix, has been used
	dependents  map[types.UID]sets.Set[key]
	dirty       []key // what the built-in controllers have yet to look at
	hooks       []Hook
	converters  map[schema.GroupKind]Converter
	watchers    []*watcher
	manual      bool
	stale       map[string]int64 // by client, the version that its caches are filled from
	snapshot    []*object        // what Snapshot returned at snapshotAt
	snapshotAt  int64
	addresses   int // cluster IPs handed out
	nodePorts   int // node ports handed out
}

// New returns a server that holds only the namespaces default, kube-node-lease, kube-public and kube-system.
func New(opts Options) *Server {
	s := &Server{
		seed:             opts.Seed,
		ownerPermissions: opts.OwnerPermissions,
		addresses:        100 * opts.Offset,
		nodePorts:        100 * opts.Offset,
		stale:            map[string]int64{},
		objects:          map[schema.GroupResource]map[key]*entry{namespaces: {}},
		definitions:      map[string]installed{},
		serials:          map[key]int{},
		dependents:       map[types.UID]sets.Set[key]{},
	}
	for _, e := range initialNamespaces() {
		if e.key == namespaceKey("kube-system") {
			// Its UID is how programs tell one cluster from another.
			obj := e.obj.DeepCopy()
			obj.SetUID(s.newUID(e.key))
			e = newEntry(e.res, obj)
		}
		s.objects[namespaces][e.key] = e
		s.version = e.version
	}
	s.version += 1000 * int64(opts.Offset)
	return s
}

// Close ends every watch and fails later requests with ErrClosed. Snapshot and Changes keep working.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.dropWatchers(func(*watcher) bool { return true })
}

// Client says who is behind a transport. The zero value is an unnamed administrator.
type Client struct {
	// Name labels the client's watches and changes. It grants nothing.
	Name string
	// User is authorized by the stored RBAC objects. Empty means an administrator, who may do anything.
	User string
	// Groups are added to those that the user's name implies.
	Groups []string
}

// ServiceAccountUser returns the Client.User of a ServiceAccount.
func ServiceAccountUser(namespace, name string) string {
	return serviceaccount.MakeUsername(namespace, name)
}

// Config returns a configuration, without client-side rate limits, whose Transport is s.Transport(c).
func (s *Server) Config(c Client) *rest.Config {
	return &rest.Config{Host: "http://apiserver.invalid", Transport: s.Transport(c), QPS: -1}
}

// Transport returns a RoundTripper that serves every request as c, whatever host the request names.
func (s *Server) Transport(c Client) http.RoundTripper {
	return &transport{server: s, client: c}
}

type transport struct {
	server *Server
	client Client
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		var err error
		body, err = io.ReadAll(io.LimitReader(req.Body, maxBodyBytes+1))
		if err = errors.Join(err, req.Body.Close()); err != nil {
			return nil, fmt.Errorf("reading the request body: %w", err)
		}
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	t.server.mu.Lock()
	closed := t.server.closed
	t.server.mu.Unlock()
	if closed {
		return nil, ErrClosed
	}
	c := &call{Request: parseURL(req), http: req, query: req.URL.Query(), body: body, client: t.client}
	r, err := t.server.serve(c)
	if err != nil {
		r = errorReply(err)
	}
	return r.response(c), nil
}
