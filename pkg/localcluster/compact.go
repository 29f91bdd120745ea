package localcluster

import (
	"context"
	"fmt"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
	"k8s.io/client-go/rest"
)

// Compact makes etcd forget everything older than a resourceVersion, so that a
// list at an older one gets 410 Gone. A watch gets that only once the API
// server's own cache has forgotten too, as after [Cluster.Pause] and [Cluster.Resume].
func (c *Cluster) Compact(ctx context.Context, resourceVersion string) error {
	revision, err := strconv.ParseInt(resourceVersion, 10, 64)
	if err != nil {
		return fmt.Errorf("compacting etcd: %q is not a resourceVersion", resourceVersion)
	}
	tlsConfig, err := rest.TLSConfigFor(c.keys.etcd.config(c.etcdPort))
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient("passthrough:///127.0.0.1:"+strconv.Itoa(c.etcdPort),
		grpc.WithTransportCredentials(credentials.NewTLS(tlsConfig)), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	// The request's first field is the revision, so a wrapped integer encodes it without etcd's client.
	if err := conn.Invoke(ctx, "/etcdserverpb.KV/Compact", wrapperspb.Int64(revision), &emptypb.Empty{}); err != nil {
		return fmt.Errorf("compacting etcd at revision %d: %w", revision, err)
	}
	return nil
}
