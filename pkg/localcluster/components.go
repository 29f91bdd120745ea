package localcluster

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
)

const (
	etcdName      = "etcd"
	apiServerName = "kube-apiserver"
	managerName   = "kube-controller-manager"

	baseControllers = "garbage-collector-controller,namespace-controller,serviceaccount-controller," +
		"clusterrole-aggregation-controller"
	workloadControllers = "deployment-controller,replicaset-controller,replicationcontroller-controller," +
		"statefulset-controller,daemonset-controller,job-controller,cronjob-controller," +
		"ttl-after-finished-controller,disruption-controller,resourcequota-controller,serviceaccount-token-controller," +
		"persistentvolume-binder-controller,persistentvolume-protection-controller,persistentvolumeclaim-protection-controller"
)

func (c *Cluster) startEtcd(ctx context.Context) (err error) {
	if c.etcdPort, err = freePort(); err != nil {
		return err
	}
	peerPort, err := freePort()
	if err != nil {
		return err
	}
	// Data from an earlier run, or an earlier try, records other ports.
	if err := os.RemoveAll(c.dir.file("etcd")); err != nil {
		return err
	}
	client, peer := loopbackURL(c.etcdPort), loopbackURL(peerPort)
	ca, cert, key := c.dir.file(etcdCAFile), c.dir.file(etcdCertFile), c.dir.file(etcdKeyFile)
	args := []string{
		"--data-dir=" + c.dir.file("etcd"),
		"--listen-client-urls=" + client, "--advertise-client-urls=" + client,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
		"--client-cert-auth", "--trusted-ca-file=" + ca, "--cert-file=" + cert, "--key-file=" + key,
		"--peer-client-cert-auth", "--peer-trusted-ca-file=" + ca, "--peer-cert-file=" + cert, "--peer-key-file=" + key,
		"--enable-grpc-gateway=false", "--logger=zap", "--log-level=error",
	}
	// etcd ignores a variable that it does not know, but refuses such a flag.
	env := []string{"ETCD_UNSAFE_NO_FSYNC=true", "ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH}
	c.etcd, err = c.launch(ctx, etcdName, args, env, func(ctx context.Context) error {
		_, err := get(ctx, c.keys.etcd.config(c.etcdPort), "/health")
		return err
	})
	return err
}

func (c *Cluster) startAPIServer(ctx context.Context) (err error) {
	// Each of these would wait for a controller that is not there.
	disabled := []string{"TaintNodesByCondition"}
	if !c.options.runsWorkloads() {
		disabled = append(disabled, "StorageObjectInUseProtection")
	}
	if c.options.NoControllers {
		disabled = append(disabled, "ServiceAccount")
	}
	// File names are relative to the working directory, since some of these
	// flags would split a path at a comma.
	args := []string{
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + strconv.Itoa(c.apiPort),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		// A webhook's Service is then reached by its endpoints. Its cluster IP would lead out of this machine.
		"--enable-aggregator-routing",
		"--etcd-servers=" + loopbackURL(c.etcdPort),
		"--etcd-cafile=" + etcdCAFile, "--etcd-certfile=" + etcdCertFile, "--etcd-keyfile=" + etcdKeyFile,
		"--tls-cert-file=" + servingCertFile, "--tls-private-key-file=" + servingKeyFile, "--client-ca-file=" + caFile,
		"--anonymous-auth=false", "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + tokenKeyFile, "--service-account-signing-key-file=" + tokenKeyFile,
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--disable-admission-plugins=" + strings.Join(disabled, ","),
		"--allow-privileged", "--profiling=false",
		"--enable-priority-and-fairness=false", "--max-requests-inflight=2000", "--max-mutating-requests-inflight=1000",
		"--shutdown-watch-termination-grace-period=1s",
	}
	c.apiServer, err = c.launch(ctx, apiServerName, args, nil, c.serves("/readyz", "/api/v1/namespaces/default"))
	return err
}

func (c *Cluster) startManager(ctx context.Context) (err error) {
	const kubeconfig = "admin.kubeconfig"
	if err := c.dir.write(kubeconfig, c.Kubeconfig()); err != nil {
		return err
	}
	controllers := baseControllers
	if c.options.runsWorkloads() {
		controllers += "," + workloadControllers
	}
	args := []string{
		"--kubeconfig=" + kubeconfig, "--controllers=" + controllers,
		"--pvclaimbinder-sync-period=2s", // A binding that meets a conflict waits for this.
		"--secure-port=0", "--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=2000",
		"--service-account-private-key-file=" + tokenKeyFile, "--root-ca-file=" + caFile,
	}
	c.manager, err = c.launch(ctx, managerName, args, nil, c.serves("/api/v1/namespaces/default/serviceaccounts/default"))
	return err
}

// refreshManager makes the garbage collector learn of new kinds now. Left
// alone, it looks for them every 30 seconds.
func (c *Cluster) refreshManager(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := context.Cause(c.life); err != nil || c.manager == nil {
		return err
	}
	c.manager.stop(0)
	// One caller giving up must not leave the cluster without its controllers.
	err := c.startManager(context.WithoutCancel(ctx))
	if err != nil {
		c.end(err)
	}
	return err
}

// launch starts a component and waits until it is ready. From then on, its
// death ends the cluster.
func (c *Cluster) launch(ctx context.Context, name string, args, env []string, ready func(context.Context) error) (*process, error) {
	// Nothing of the caller's environment is passed on: ETCD_*, KUBE_* and proxy
	// settings would all change what runs. GOGC trades memory for CPU.
	p, err := startProcess(c.group, filepath.Join(c.bin, name), args, append(env, "GOGC=200"), c.dir)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		<-p.exited
		cancel()
	}()
	if err := c.await(ctx, name, ready); err != nil {
		select {
		case <-p.exited:
			return nil, p.exitError()
		default:
			p.stop(0)
			return nil, err
		}
	}
	go func() {
		<-p.exited
		if !p.stopping.Load() {
			c.end(p.exitError())
		}
	}()
	return p, nil
}

// serves returns a check that the API server answers each path.
func (c *Cluster) serves(paths ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, path := range paths {
			if _, err := get(ctx, c.Config(), path); err != nil {
				return err
			}
		}
		return nil
	}
}

func (c *Cluster) serverVersion(ctx context.Context) (string, error) {
	var info version.Info
	err := c.await(ctx, "the API server's version", func(ctx context.Context) error {
		body, err := get(ctx, c.Config(), "/version")
		if err != nil {
			return err
		}
		return json.Unmarshal(body, &info)
	})
	return info.GitVersion, err
}

// get makes one request on a connection of its own, so that none is left open.
func get(ctx context.Context, cfg *rest.Config, path string) ([]byte, error) {
	tlsConfig, err := rest.TLSConfigFor(cfg)
	if err != nil {
		return nil, err
	}
	client := http.Client{
		Transport: &http.Transport{TLSClientConfig: tlsConfig, DisableKeepAlives: true},
		Timeout:   10 * time.Second,
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, cfg.Host+path, http.NoBody)
	if err != nil {
		return nil, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, resp.Status)
	}
	return io.ReadAll(resp.Body)
}
