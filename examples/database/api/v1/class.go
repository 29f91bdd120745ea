package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// DatabaseClass is how an administrator offers an engine to every namespace.
type DatabaseClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              DatabaseClassSpec `json:"spec"`
}

// DatabaseClassSpec says what runs an engine.
type DatabaseClassSpec struct {
	Engine string `json:"engine"`
	// Image has no tag, since that is each Database's version.
	Image string `json:"image"`
}

// GetGroupVersionKind tells the framework the kind.
func (*DatabaseClass) GetGroupVersionKind() schema.GroupVersionKind {
	return GroupVersion.WithKind("DatabaseClass")
}

// DeepCopyObject implements runtime.Object.
func (c *DatabaseClass) DeepCopyObject() runtime.Object {
	out := *c
	c.DeepCopyInto(&out.ObjectMeta)
	return &out
}
