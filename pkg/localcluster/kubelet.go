package localcluster

import (
	"context"
	"fmt"
	"runtime"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	storagev1client "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/rest"
)

const (
	nodeName       = "trimtab"
	kubeletWorkers = 4
)

// A kubelet stands in for the scheduler and for the kubelet of a single node.
type kubelet struct {
	core    corev1client.CoreV1Interface
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (c *Cluster) startKubelet(ctx context.Context) (*kubelet, error) {
	cfg := c.Config()
	cfg.UserAgent = "trimtab-kubelet"
	cfg.ContentType = "application/vnd.kubernetes.protobuf"
	cfg.WarningHandler = rest.NoWarnings{}
	core, err := corev1client.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	if _, err := core.Nodes().Create(ctx, node(c.version), metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, fmt.Errorf("registering the stand-in node: %w", err)
	}

	storage, err := storagev1client.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	volumes := provisioner{core: core, classes: storage.StorageClasses()}
	if err := volumes.createDefaultClass(ctx); err != nil {
		return nil, err
	}

	// The caller's log is no place for the stand-in's broken watches.
	life, cancel := context.WithCancel(logr.NewContext(c.life, logr.Discard()))
	k := &kubelet{core: core, cancel: cancel}
	pods := newLoop[*corev1.Pod](core, "pods")
	volumes.pods = pods.store
	queueClaims := volumes.start(life, &k.running)
	pods.start(life, &k.running, kubeletWorkers, func(ctx context.Context, pod *corev1.Pod) error {
		queueClaims(pod)
		return k.sync(ctx, pod)
	})
	return k, nil
}

// stop returns once the kubelet has ended. A nil kubelet is already stopped.
func (k *kubelet) stop() {
	if k != nil {
		k.cancel()
		k.running.Wait()
	}
}

// sync takes a pod one step on. The event that this causes brings the next.
func (k *kubelet) sync(ctx context.Context, pod *corev1.Pod) error {
	pods := k.core.Pods(pod.Namespace)
	if pod.Spec.NodeName == "" {
		if pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 {
			return nil
		}
		return pods.Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
		}, metav1.CreateOptions{})
	}
	if status := podStatus(pod, metav1.Now()); !equality.Semantic.DeepEqual(status, pod.Status) {
		pod = pod.DeepCopy()
		pod.Status = status
		_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace > 0 {
		// The UID spares a successor of the same name, as a StatefulSet makes.
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)),
			Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
		})
	}
	return nil
}

func node(version string) *corev1.Node {
	now := metav1.Now()
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName, Labels: map[string]string{
			corev1.LabelHostname: nodeName, corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH,
		}},
		Status: corev1.NodeStatus{
			NodeInfo: corev1.NodeSystemInfo{KubeletVersion: version},
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: now, LastTransitionTime: now,
				Reason: "StandIn", Message: "no container runs on this node",
			}},
		},
	}
}
