package release

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/test/internal/admin"
)

// container is a pod's only one, run under bubblewrap with what a kubelet would give it.
type container struct {
	admin.Client
	pod  *corev1.Pod
	spec corev1.Container
	log  string
	pid  int
	// exited is closed once err is set.
	exited chan struct{}
	err    error
}

// runDeployment starts the container of a Deployment's only pod, as the API server has admitted it.
func runDeployment(c admin.Client, namespace, name string) *container {
	c.Helper()
	r := &container{Client: c, log: filepath.Join(c.TempDir(), "log"), exited: make(chan struct{})}
	deployment, err := c.Kube.AppsV1().Deployments(namespace).Get(c.Context(), name, metav1.GetOptions{})
	c.Must(err)
	clustertest.Eventually(c.T, "the pod of "+name, func() error {
		pods, err := c.Kube.CoreV1().Pods(namespace).List(c.Context(), metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector)})
		c.Must(err)
		if len(pods.Items) != 1 || pods.Items[0].Spec.NodeName == "" {
			return fmt.Errorf("there are %d, and the status is %s", len(pods.Items), c.Read("deployments "+namespace+"/"+name, "{.status}"))
		}
		r.pod = &pods.Items[0]
		return nil
	})
	if r.spec = r.pod.Spec.Containers[0]; len(r.pod.Spec.Containers)+len(r.pod.Spec.InitContainers) > 1 || len(r.spec.Command)+len(r.spec.EnvFrom) > 0 {
		c.Fatalf("the test runs only one container, with no command or envFrom, and %s has more", name)
	}
	r.start(r.arguments())
	return r
}

// arguments are bubblewrap's.
func (r *container) arguments() []string {
	root, image := unpack(r.T, r.spec.Image)
	if r.pod.Spec.SecurityContext.RunAsUser != nil || r.spec.SecurityContext.RunAsUser != nil {
		r.Fatal("OpenShift refuses a fixed runAsUser")
	}
	user, group, _ := strings.Cut(image.User, ":")
	if id, err := strconv.Atoi(user); err != nil || id == 0 {
		r.Fatalf("under runAsNonRoot, a kubelet refuses the image's user %q", image.User)
	}
	args := []string{
		"--die-with-parent", "--unshare-user", "--uid", user, "--gid", cmp.Or(group, "0"), "--cap-drop", "ALL",
		"--unshare-pid", "--as-pid-1", "--unshare-ipc", "--unshare-uts", "--hostname", r.pod.Name,
		"--bind", root, "/", "--proc", "/proc", "--dev", "/dev", "--remount-ro", "/dev", "--chdir", cmp.Or(image.WorkingDir, "/"), "--clearenv",
	}
	for _, mount := range r.spec.VolumeMounts {
		args = append(args, "--ro-bind", r.project(mount.Name), mount.MountPath)
	}
	if *r.spec.SecurityContext.ReadOnlyRootFilesystem {
		args = append(args, "--remount-ro", "/")
	}
	server, err := url.Parse(r.Stack.Config().Host)
	r.Must(err)
	env := append(slices.Clone(image.Env), "HOSTNAME="+r.pod.Name, "KUBERNETES_SERVICE_HOST="+server.Hostname(), "KUBERNETES_SERVICE_PORT="+server.Port())
	for _, variable := range r.spec.Env {
		if variable.ValueFrom != nil {
			r.Fatalf("the test cannot resolve the variable %s", variable.Name)
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		args = append(args, "--setenv", name, value)
	}
	if len(r.spec.Args) > 0 {
		image.Cmd = r.spec.Args
	}
	return slices.Concat(args, []string{"--"}, image.Entrypoint, image.Cmd)
}

// project fills the volume that admission adds for the ServiceAccount. Its token is bound to the pod.
func (r *container) project(name string) (dir string) {
	dir = r.TempDir()
	volume := r.pod.Spec.Volumes[slices.IndexFunc(r.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })]
	if volume.Projected == nil {
		r.Fatalf("the test cannot mount the volume %s", name)
	}
	write := func(file, content string) { r.Must(os.WriteFile(filepath.Join(dir, file), []byte(content), 0o400)) }
	for _, source := range volume.Projected.Sources {
		switch {
		case source.ServiceAccountToken != nil:
			token, err := r.Kube.CoreV1().ServiceAccounts(r.pod.Namespace).CreateToken(r.Context(), r.pod.Spec.ServiceAccountName,
				&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
					ExpirationSeconds: source.ServiceAccountToken.ExpirationSeconds,
					BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: r.pod.Name, UID: r.pod.UID},
				}}, metav1.CreateOptions{})
			r.Must(err)
			write(source.ServiceAccountToken.Path, token.Status.Token)
		case source.ConfigMap != nil && source.ConfigMap.Name == "kube-root-ca.crt":
			write(source.ConfigMap.Items[0].Path, string(r.Stack.Config().CAData))
		case source.DownwardAPI != nil && source.DownwardAPI.Items[0].FieldRef.FieldPath == "metadata.namespace":
			write(source.DownwardAPI.Items[0].Path, r.pod.Namespace)
		default:
			r.Fatalf("the test cannot project %+v", source)
		}
	}
	return dir
}

func (r *container) start(args []string) {
	log, err := os.Create(r.log)
	r.Must(err)
	defer log.Close()
	info, infoWriter, err := os.Pipe()
	r.Must(err)
	defer info.Close()
	cmd := exec.CommandContext(r.Context(), "bwrap", append([]string{"--info-fd", "3"}, args...)...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, []*os.File{infoWriter}
	r.Must(cmp.Or(cmd.Start(), infoWriter.Close()))
	go func() {
		r.err = cmd.Wait()
		close(r.exited)
	}()
	r.Cleanup(func() {
		<-r.exited
		if r.Failed() {
			r.Logf("the log of %s:\n%s", r.pod.Name, read(r.T, r.log))
		}
	})
	var child struct {
		PID int `json:"child-pid"`
	}
	r.Must(json.NewDecoder(info).Decode(&child))
	r.pid = child.PID
}

func (r *container) port(port intstr.IntOrString) string {
	if port.Type == intstr.Int {
		return port.String()
	}
	i := slices.IndexFunc(r.spec.Ports, func(p corev1.ContainerPort) bool { return p.Name == port.StrVal })
	if i < 0 {
		r.Fatalf("%s has no port named %s", r.pod.Name, port.StrVal)
	}
	return fmt.Sprint(r.spec.Ports[i].ContainerPort)
}

// get waits for a 200 at the pod's address.
func (r *container) get(port intstr.IntOrString, path string) (body string) {
	r.Helper()
	clustertest.Eventually(r.T, path+" of "+r.pod.Name, func() (err error) {
		select {
		case <-r.exited:
			r.Fatalf("%s has exited: %v", r.pod.Name, r.err)
		default:
		}
		body, err = stack.Fetch(r.Context(), net.JoinHostPort(podIP, r.port(port)), path)
		return err
	})
	return body
}

// awaitReady waits for both probes, and then makes the pod an endpoint of the Services that select it.
func (r *container) awaitReady() {
	r.Helper()
	for _, probe := range []*corev1.Probe{r.spec.ReadinessProbe, r.spec.LivenessProbe} {
		r.get(probe.HTTPGet.Port, probe.HTTPGet.Path)
	}
	services, err := r.Kube.CoreV1().Services(r.pod.Namespace).List(r.Context(), metav1.ListOptions{})
	r.Must(err)
	for _, service := range services.Items {
		if !labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(r.pod.Labels)) {
			continue
		}
		var ports []string
		for _, port := range service.Spec.Ports {
			if port.Port == 443 && r.port(port.TargetPort) != "10250" {
				r.Errorf("a private GKE cluster's control plane cannot reach the webhook on port %s", r.port(port.TargetPort))
			}
			ports = append(ports, fmt.Sprintf("{name: %s, port: %s}", port.Name, r.port(port.TargetPort)))
		}
		r.Apply(fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, endpoints: [{addresses: [%s]}], ports: [%s],
			metadata: {namespace: %s, name: %s, labels: {kubernetes.io/service-name: %[4]s}}}`, podIP, strings.Join(ports, ", "), service.Namespace, service.Name))
	}
}

// lacking matches what a program logs when its image, its sandbox or its roles deny it something.
var lacking = regexp.MustCompile(`(?im)^.*(forbidden|read-only file system|no such file|permission denied|not permitted|seccomp).*$`)

// terminate sends SIGTERM, and requires a clean exit within the pod's grace period.
func (r *container) terminate() {
	r.Helper()
	r.Must(syscall.Kill(r.pid, syscall.SIGTERM))
	select {
	case <-r.exited:
		r.Must(r.err)
	case <-time.After(time.Duration(*r.pod.Spec.TerminationGracePeriodSeconds) * time.Second):
		r.Fatalf("%s outlasts its grace period", r.pod.Name)
	}
	if lines := lacking.FindAllString(read(r.T, r.log), -1); lines != nil {
		r.Errorf("%s logged:\n%s", r.pod.Name, strings.Join(lines, "\n"))
	}
}
