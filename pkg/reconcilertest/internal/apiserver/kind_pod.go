package apiserver

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// containersOf returns the init containers and then the others.
func containersOf(spec *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// defaultPodSpec sets the defaults that Pods and pod templates share.
func defaultPodSpec(spec *corev1.PodSpec) {
	orDefault(&spec.DNSPolicy, corev1.DNSClusterFirst)
	orDefault(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	orDefault(&spec.SchedulerName, corev1.DefaultSchedulerName)
	orPointer(&spec.SecurityContext, corev1.PodSecurityContext{})
	orPointer(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	alias := &spec.DeprecatedServiceAccount // the server keeps it in step
	orDefault(&spec.ServiceAccountName, *alias)
	*alias = spec.ServiceAccountName
	for _, c := range containersOf(spec) {
		defaultContainer(c)
	}
	for i := range spec.Volumes {
		defaultVolume(&spec.Volumes[i].VolumeSource)
	}
}

func defaultContainer(c *corev1.Container) {
	orDefault(&c.ImagePullPolicy, pullPolicyFor(c.Image))
	orDefault(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	orDefault(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range c.Ports {
		orDefault(&c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, env := range c.Env {
		if env.ValueFrom != nil {
			defaultFieldRef(env.ValueFrom.FieldRef)
		}
	}
	for _, probe := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
		if probe == nil {
			continue
		}
		orDefault(&probe.TimeoutSeconds, 1)
		orDefault(&probe.PeriodSeconds, 10)
		orDefault(&probe.SuccessThreshold, 1)
		orDefault(&probe.FailureThreshold, 3)
		defaultHTTPGet(probe.HTTPGet)
		if probe.GRPC != nil {
			orPointer(&probe.GRPC.Service, "")
		}
	}
	if c.Lifecycle != nil {
		for _, handler := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if handler != nil {
				defaultHTTPGet(handler.HTTPGet)
			}
		}
	}
}

func pullPolicyFor(image string) corev1.PullPolicy {
	name, _, pinned := strings.Cut(image, "@")
	_, tag, tagged := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag == "latest" || image != "" && !tagged && !pinned {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

func defaultHTTPGet(get *corev1.HTTPGetAction) {
	if get != nil {
		orDefault(&get.Path, "/")
		orDefault(&get.Scheme, corev1.URISchemeHTTP)
	}
}

func defaultFieldRef(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		orDefault(&ref.APIVersion, "v1")
	}
}

func defaultVolume(v *corev1.VolumeSource) {
	const mode = 0o644
	var files []corev1.DownwardAPIVolumeFile
	switch {
	case *v == corev1.VolumeSource{}:
		v.EmptyDir = &corev1.EmptyDirVolumeSource{}
	case v.ConfigMap != nil:
		orPointer(&v.ConfigMap.DefaultMode, mode)
	case v.Secret != nil:
		orPointer(&v.Secret.DefaultMode, mode)
	case v.HostPath != nil:
		orPointer(&v.HostPath.Type, corev1.HostPathUnset)
	case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
		orPointer(&v.Ephemeral.VolumeClaimTemplate.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	case v.DownwardAPI != nil:
		orPointer(&v.DownwardAPI.DefaultMode, mode)
		files = v.DownwardAPI.Items
	case v.Projected != nil:
		orPointer(&v.Projected.DefaultMode, mode)
		for _, source := range v.Projected.Sources {
			if source.DownwardAPI != nil {
				files = append(files, source.DownwardAPI.Items...)
			}
			if source.ServiceAccountToken != nil {
				orPointer(&source.ServiceAccountToken.ExpirationSeconds, 3600)
			}
		}
	}
	for _, file := range files {
		defaultFieldRef(file.FieldRef)
	}
}

func defaultPod(pod *corev1.Pod) {
	defaultPodSpec(&pod.Spec)
	orPointer(&pod.Spec.EnableServiceLinks, true)
	for _, c := range containersOf(&pod.Spec) {
		for name, limit := range c.Resources.Limits {
			if c.Resources.Requests == nil {
				c.Resources.Requests = corev1.ResourceList{}
			}
			if _, ok := c.Resources.Requests[name]; !ok {
				c.Resources.Requests[name] = limit
			}
		}
		for i := range c.Ports {
			if pod.Spec.HostNetwork {
				orDefault(&c.Ports[i].HostPort, c.Ports[i].ContainerPort)
			}
		}
	}
}

func podRules(_ *Server, f *faults, pod, old *corev1.Pod) {
	admitPod(&pod.Spec, old)
	f.podSpec(specPath, &pod.Spec)
	if old == nil {
		pod.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: qosClass(&pod.Spec)}
		if len(pod.Spec.SchedulingGates) > 0 {
			f.forbid(pod.Spec.NodeName != "", specPath.Child("nodeName"), "cannot be set until all schedulingGates have been cleared")
			pod.Status.Conditions = []corev1.PodCondition{{
				Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonSchedulingGated,
				Message: "Scheduling is blocked due to non-empty scheduling gates", LastTransitionTime: metav1.Now(),
			}}
		}
		return
	}
	orDefault(&pod.Status.QOSClass, old.Status.QOSClass)
	rest, was := pod.Spec.DeepCopy(), containersOf(&old.Spec)
	for i, c := range containersOf(rest) {
		if i < len(was) {
			c.Image = was[i].Image
		}
	}
	for i, gate := range pod.Spec.SchedulingGates {
		f.forbid(!slices.Contains(old.Spec.SchedulingGates, gate), specPath.Child("schedulingGates").Index(i), "only deletion is allowed, but found a new scheduling gate")
	}
	if len(old.Spec.SchedulingGates) > 0 { // where it may run can still be narrowed
		for key, value := range old.Spec.NodeSelector {
			f.forbid(rest.NodeSelector[key] != value, specPath.Child("nodeSelector"), "only additions to spec.nodeSelector are allowed")
		}
		rest.NodeSelector, rest.Affinity = old.Spec.NodeSelector, withNodeAffinityOf(rest.Affinity, old.Spec.Affinity)
	}
	rest.ActiveDeadlineSeconds, rest.Tolerations, rest.SchedulingGates = old.Spec.ActiveDeadlineSeconds, old.Spec.Tolerations, old.Spec.SchedulingGates
	f.forbid(!equality.Semantic.DeepEqual(rest, &old.Spec), specPath,
		"pod updates may not change fields other than images, activeDeadlineSeconds, tolerations and schedulingGates")
}

// withNodeAffinityOf returns affinity with the node affinity of other. Either may be nil.
func withNodeAffinityOf(affinity, other *corev1.Affinity) *corev1.Affinity {
	merged := ptr.Deref(affinity, corev1.Affinity{})
	merged.NodeAffinity = ptr.Deref(other, corev1.Affinity{}).NodeAffinity
	if other == nil && merged == (corev1.Affinity{}) {
		return nil
	}
	return &merged
}

// admitPod sets the fields that the ServiceAccount, Priority and DefaultTolerationSeconds plugins give every Pod.
func admitPod(spec *corev1.PodSpec, old *corev1.Pod) {
	if old == nil {
		orDefault(&spec.ServiceAccountName, "default")
		defaultPodSpec(spec)
	}
	if spec.PriorityClassName == "" {
		orPointer(&spec.Priority, 0)
		orPointer(&spec.PreemptionPolicy, corev1.PreemptLowerPriority)
	}
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == taint || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		}) {
			spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
				Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: ptr.To[int64](300),
			})
		}
	}
}

func qosClass(spec *corev1.PodSpec) corev1.PodQOSClass {
	asks, exact := false, true
	for _, c := range containersOf(spec) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			request, limit := c.Resources.Requests[name], c.Resources.Limits[name]
			asks = asks || !request.IsZero() || !limit.IsZero()
			exact = exact && !limit.IsZero() && request.Equal(limit)
		}
	}
	switch {
	case !asks:
		return corev1.PodQOSBestEffort
	case exact:
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}

func (f *faults) podSpec(path *field.Path, spec *corev1.PodSpec) {
	f.require(len(spec.Containers) > 0, path.Child("containers"))
	volumes, names := sets.New[string](), sets.New[string]()
	for i, v := range spec.Volumes {
		f.uniqueLabel(path.Child("volumes").Index(i).Child("name"), v.Name, volumes)
	}
	for i, c := range containersOf(spec) {
		at := path.Child("initContainers").Index(i)
		if i >= len(spec.InitContainers) {
			at = path.Child("containers").Index(i - len(spec.InitContainers))
		}
		f.uniqueLabel(at.Child("name"), c.Name, names)
		f.require(c.Image != "", at.Child("image"))
		for j, port := range c.Ports {
			f.check(at.Child("ports").Index(j).Child("containerPort"), port.ContainerPort, validation.IsValidPortNum(int(port.ContainerPort))...)
		}
		for j, mount := range c.VolumeMounts {
			if !volumes.Has(mount.Name) {
				f.add(field.NotFound(at.Child("volumeMounts").Index(j).Child("name"), mount.Name))
			}
		}
	}
}

// uniqueLabel checks that name is a DNS label that is not yet in seen, and adds it.
func (f *faults) uniqueLabel(path *field.Path, name string, seen sets.Set[string]) {
	f.check(path, name, validation.IsDNS1123Label(name)...)
	if seen.Has(name) {
		f.add(field.Duplicate(path, name))
	}
	seen.Insert(name)
}
