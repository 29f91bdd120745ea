package v1beta1

import corev1 "k8s.io/api/core/v1"

// InfoItem is one fact for an Application's users.
type InfoItem struct {
	// Name is its caption.
	Name string `json:"name,omitempty"`
	// Type is Value or Reference.
	Type string `json:"type,omitempty"`
	// Value is the fact itself.
	Value string `json:"value,omitempty"`
	// ValueFrom says where to look the fact up. The controller never does.
	ValueFrom *InfoSource `json:"valueFrom,omitempty"`
}

// InfoSource points at the object that holds a fact.
type InfoSource struct {
	// Type is SecretKeyRef, ConfigMapKeyRef, ServiceRef or IngressRef.
	Type string `json:"type,omitempty"`
	// SecretKeyRef points into a Secret.
	SecretKeyRef *KeyRef `json:"secretKeyRef,omitempty"`
	// ConfigMapKeyRef points into a ConfigMap.
	ConfigMapKeyRef *KeyRef `json:"configMapKeyRef,omitempty"`
	// ServiceRef gives an address behind a Service.
	ServiceRef *ServiceRef `json:"serviceRef,omitempty"`
	// IngressRef gives an address behind an Ingress.
	IngressRef *IngressRef `json:"ingressRef,omitempty"`
}

// KeyRef points at one entry of a Secret or a ConfigMap.
type KeyRef struct {
	corev1.ObjectReference `json:",inline"`
	// Key names the entry.
	Key string `json:"key,omitempty"`
}

// ServiceRef is an address behind a Service.
type ServiceRef struct {
	corev1.ObjectReference `json:",inline"`
	// Port is one of the Service's ports.
	Port *int32 `json:"port,omitempty"`
	// Path is the address's path.
	Path string `json:"path,omitempty"`
	// Protocol is the address's scheme.
	Protocol string `json:"protocol,omitempty"`
}

// IngressRef is an address behind an Ingress.
type IngressRef struct {
	corev1.ObjectReference `json:",inline"`
	// Host is one of the Ingress's hosts.
	Host string `json:"host,omitempty"`
	// Path is the address's path.
	Path string `json:"path,omitempty"`
	// Protocol is the address's scheme.
	Protocol string `json:"protocol,omitempty"`
}
