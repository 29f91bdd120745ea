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
	"k8s.io/apimachinery/pkg/fields"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	nodeName       = "trimtab"
	kubeletWorkers = 4
)

// A kubelet stands in for the scheduler and for the kubelet of a single node.
type kubelet struct {
	core  corev1client.CoreV1Interface
	pods  cache.Store
	queue workqueue.TypedRateLimitingInterface[string]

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

	k := &kubelet{core: core, queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedItemBasedRateLimiter[string]())}
	enqueue := func(obj any) {
		if pod, ok := obj.(*corev1.Pod); ok {
			k.queue.Add(cache.MetaObjectToName(pod).String())
		}
	}
	var informer cache.Controller
	k.pods, informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(core.RESTClient(), "pods", metav1.NamespaceAll, fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, obj any) { enqueue(obj) }},
	})

	// The caller's log is no place for the stand-in's broken watches.
	life, cancel := context.WithCancel(logr.NewContext(c.life, logr.Discard()))
	k.cancel = cancel
	k.running.Go(func() {
		defer k.queue.ShutDown()
		informer.RunWithContext(life)
	})
	for range kubeletWorkers {
		k.running.Go(func() { k.work(life) })
	}
	return k, nil
}

// stop returns once the kubelet has ended. A nil kubelet is already stopped.
func (k *kubelet) stop() {
	if k != nil {
		k.cancel()
		k.running.Wait()
	}
}

func (k *kubelet) work(ctx context.Context) {
	for {
		key, shutDown := k.queue.Get()
		if shutDown {
			return
		}
		if err := k.sync(ctx, key); err != nil && !apierrors.IsNotFound(err) {
			k.queue.AddRateLimited(key)
		} else {
			k.queue.Forget(key)
		}
		k.queue.Done(key)
	}
}

// sync takes a pod one step on. The event that this causes brings the next.
func (k *kubelet) sync(ctx context.Context, key string) error {
	obj, _, err := k.pods.GetByKey(key)
	pod, ok := obj.(*corev1.Pod)
	if !ok {
		return err
	}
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
