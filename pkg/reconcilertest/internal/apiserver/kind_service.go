package apiserver

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

const firstNodePort, nodePortCount = 30000, 2768

var serviceRange = netip.MustParsePrefix("10.96.0.0/16")

func hasNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || spec.Type == corev1.ServiceTypeLoadBalancer
}

func defaultService(svc *corev1.Service) {
	spec := &svc.Spec
	orDefault(&spec.Type, corev1.ServiceTypeClusterIP)
	if orDefault(&spec.SessionAffinity, corev1.ServiceAffinityNone); spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		orPointer(&spec.SessionAffinityConfig, corev1.SessionAffinityConfig{})
		orPointer(&spec.SessionAffinityConfig.ClientIP, corev1.ClientIPConfig{})
		orPointer(&spec.SessionAffinityConfig.ClientIP.TimeoutSeconds, corev1.DefaultClientIPServiceAffinitySeconds)
	} else {
		spec.SessionAffinityConfig = nil
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		orDefault(&port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
	if hasNodePorts(spec) || spec.Type == corev1.ServiceTypeClusterIP && len(spec.ExternalIPs) > 0 {
		orDefault(&spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if spec.Type != corev1.ServiceTypeExternalName {
		orPointer(&spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster)
	}
	if spec.Type == corev1.ServiceTypeLoadBalancer {
		orPointer(&spec.AllocateLoadBalancerNodePorts, true)
		for i, ingress := range svc.Status.LoadBalancer.Ingress {
			if ingress.IP != "" {
				orPointer(&svc.Status.LoadBalancer.Ingress[i].IPMode, corev1.LoadBalancerIPModeVIP)
			}
		}
	}
}

func serviceRules(s *Server, f *faults, svc, old *corev1.Service) {
	spec, was := &svc.Spec, &corev1.ServiceSpec{}
	if old != nil {
		was = &old.Spec
	}
	oneOf(f, specPath.Child("type"), spec.Type,
		corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort)
	if spec.Type != corev1.ServiceTypeLoadBalancer && was.Type == corev1.ServiceTypeLoadBalancer {
		spec.AllocateLoadBalancerNodePorts, svc.Status.LoadBalancer = nil, corev1.LoadBalancerStatus{}
	}
	if !hasNodePorts(spec) && hasNodePorts(was) && len(spec.ExternalIPs) == 0 {
		spec.ExternalTrafficPolicy = ""
	}
	s.assignClusterIP(f, spec, was)
	s.assignNodePorts(f, spec, was)
	f.require(len(spec.Ports) > 0 || spec.ClusterIP == corev1.ClusterIPNone || spec.Type == corev1.ServiceTypeExternalName, specPath.Child("ports"))
	names, numbers := sets.New[string](), sets.New[string]()
	for i, port := range spec.Ports {
		at := specPath.Child("ports").Index(i)
		if len(spec.Ports) > 1 || port.Name != "" {
			f.uniqueLabel(at.Child("name"), port.Name, names)
		}
		f.check(at.Child("port"), port.Port, validation.IsValidPortNum(int(port.Port))...)
		number := fmt.Sprint(port.Port, "/", port.Protocol)
		if numbers.Has(number) {
			f.add(field.Duplicate(at, number))
		}
		numbers.Insert(number)
	}
}

// assignClusterIP keeps, checks or allocates the address of a single-stack IPv4 Service. The caller holds the lock.
func (s *Server) assignClusterIP(f *faults, spec, was *corev1.ServiceSpec) {
	path := specPath.Child("clusterIPs").Index(0)
	if spec.Type == corev1.ServiceTypeExternalName {
		f.require(spec.ExternalName != "", specPath.Child("externalName"))
		f.forbid(spec.ClusterIP != "" && spec.ClusterIP != was.ClusterIP, path, "may not be set for ExternalName services")
		spec.ClusterIP, spec.ClusterIPs, spec.IPFamilies, spec.IPFamilyPolicy, spec.InternalTrafficPolicy = "", nil, nil, nil, nil
		return
	}
	taken := func(ip string) bool {
		return s.anyService(func(other map[string]any) bool { return other["clusterIP"] == ip })
	}
	orDefault(&spec.ClusterIP, was.ClusterIP)
	switch addr, _ := netip.ParseAddr(spec.ClusterIP); {
	case was.ClusterIP != "" && spec.ClusterIP != was.ClusterIP:
		f.check(path, spec.ClusterIP, "may not change once set")
	case spec.ClusterIP == corev1.ClusterIPNone && hasNodePorts(spec):
		f.check(path, spec.ClusterIP, fmt.Sprintf("may not be set to 'None' for %s services", spec.Type))
	case was.ClusterIP != "" || spec.ClusterIP == corev1.ClusterIPNone:
	case spec.ClusterIP == "":
		const addresses = 255 << 8 // the first 256 are left for Services that ask for one
		n, ok := nextFree(&s.addresses, addresses, func(n int) bool { return taken(dynamicAddress(n)) })
		f.forbid(!ok, path, "the range is full")
		spec.ClusterIP = dynamicAddress(n)
	case !serviceRange.Contains(addr):
		f.check(path, spec.ClusterIP, "failed to allocate IP: it is not in the range "+serviceRange.String())
	case taken(spec.ClusterIP):
		f.check(path, spec.ClusterIP, "failed to allocate IP: provided IP is already allocated")
	}
	if spec.ClusterIP == corev1.ClusterIPNone && len(spec.Selector) == 0 && was.IPFamilyPolicy == nil {
		orPointer(&spec.IPFamilyPolicy, corev1.IPFamilyPolicyRequireDualStack)
	}
	orPointer(&spec.IPFamilyPolicy, ptr.Deref(was.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack))
	spec.ClusterIPs, spec.IPFamilies = []string{spec.ClusterIP}, []corev1.IPFamily{corev1.IPv4Protocol}
	if spec.ClusterIP == corev1.ClusterIPNone && len(spec.Selector) == 0 && *spec.IPFamilyPolicy != corev1.IPFamilyPolicySingleStack {
		spec.IPFamilies = append(spec.IPFamilies, corev1.IPv6Protocol)
	}
}

func dynamicAddress(n int) string { return fmt.Sprintf("10.96.%d.%d", 1+n>>8, n&255) }

// nextFree advances a cursor round a range of the given size to a number that is not taken.
func nextFree(cursor *int, size int, taken func(int) bool) (int, bool) {
	for range size {
		if *cursor = (*cursor + 1) % size; !taken(*cursor) {
			return *cursor, true
		}
	}
	return 0, false
}

func (s *Server) anyService(match func(spec map[string]any) bool) bool {
	for _, e := range s.objects[services] {
		if match(section(e.obj, "spec")) {
			return true
		}
	}
	return false
}

// assignNodePorts keeps, checks, allocates or frees node ports. The caller holds the lock.
func (s *Server) assignNodePorts(f *faults, spec, was *corev1.ServiceSpec) {
	uses := func(spec *corev1.ServiceSpec, number int32) bool {
		return slices.ContainsFunc(spec.Ports, func(p corev1.ServicePort) bool { return p.NodePort == number })
	}
	taken := func(number int32) bool {
		return s.anyService(func(other map[string]any) bool {
			ports, _, _ := unstructured.NestedSlice(other, "ports")
			return slices.ContainsFunc(ports, func(p any) bool { return p.(map[string]any)["nodePort"] == int64(number) })
		})
	}
	for i := range spec.Ports {
		port, path := &spec.Ports[i], specPath.Child("ports").Index(i).Child("nodePort")
		if !hasNodePorts(spec) {
			f.forbid(port.NodePort != 0 && !uses(was, port.NodePort), path, fmt.Sprintf("may not be used when `type` is '%s'", spec.Type))
			port.NodePort = 0
			continue
		}
		for _, before := range was.Ports {
			if before.Name == port.Name && !uses(spec, before.NodePort) {
				orDefault(&port.NodePort, before.NodePort)
			}
		}
		switch {
		case port.NodePort == 0 && ptr.Deref(spec.AllocateLoadBalancerNodePorts, true):
			n, ok := nextFree(&s.nodePorts, nodePortCount, func(n int) bool {
				return taken(int32(firstNodePort+n)) || uses(spec, int32(firstNodePort+n))
			})
			f.forbid(!ok, path, "the range is full")
			port.NodePort = int32(firstNodePort + n)
		case port.NodePort == 0 || uses(was, port.NodePort):
		case port.NodePort < firstNodePort || port.NodePort >= firstNodePort+nodePortCount:
			f.check(path, port.NodePort, "provided port is not in the valid range. The range of valid ports is 30000-32767")
		case taken(port.NodePort):
			f.check(path, port.NodePort, "provided port is already allocated")
		}
	}
}
