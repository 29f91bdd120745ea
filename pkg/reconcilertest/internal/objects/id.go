// Package objects loads the objects that a row names, and identifies them across clusters and versions.
package objects

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is how the harness holds any object.
type Object = unstructured.Unstructured

// ID names an object across clusters and versions.
type ID struct {
	// Cluster is empty for the one that the controllers run against.
	Cluster         string
	Kind            schema.GroupKind
	Namespace, Name string
}

// Identify returns the ID of an object in a cluster.
func Identify(cluster string, obj *Object) ID {
	return ID{cluster, obj.GroupVersionKind().GroupKind(), obj.GetNamespace(), obj.GetName()}
}

// maxPrefix is how much of a generateName the API server keeps.
const maxPrefix = 58

// Masked stands for every object with the same generateName.
func (id ID) Masked(generateName string) ID {
	if generateName != "" && strings.HasPrefix(id.Name+generateName, generateName[:min(len(generateName), maxPrefix)]) {
		id.Name = generateName + "*"
	}
	return id
}

// IsEvent reports whether the object is an Event of either API group.
func (id ID) IsEvent() bool {
	return id.Kind.Kind == "Event" && (id.Kind.Group == "" || id.Kind.Group == "events.k8s.io")
}

func (id ID) String() string {
	text := id.Kind.Kind
	switch {
	case id.Namespace != "" && id.Name == "":
		text += " in " + id.Namespace
	case id.Namespace != "":
		text += " " + id.Namespace + "/" + id.Name
	case id.Name != "":
		text += " " + id.Name
	}
	if id.Cluster != "" {
		text += " in cluster " + id.Cluster
	}
	return text
}
