// Package compose turns an Application's components, and a binding's overrides, into what a renderer is asked for.
//
//   - It is pure, and changes no argument. The controllers, admission and the command line therefore agree.
//   - A fault of the input is a [*render.Error], whose message names the component and quotes no property's value.
package compose

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/message"
)

// Why components cannot be composed.
const (
	// InvalidOverride is an override that matches nothing, or more than one thing.
	InvalidOverride render.Reason = "InvalidOverride"
	// InvalidDependency is a dependsOn that names no component, or that closes a cycle.
	InvalidDependency render.Reason = "InvalidDependency"
	// Duplicate is two components with one name or instance name, or that make the same object.
	Duplicate render.Reason = "DuplicateName"
)

// InstanceName is OWNER-COMPONENT, as a DNS label. One that is too long, or whose owner's name has a dot, ends in a hash
// of the whole.
func InstanceName(owner, component string) string {
	name := owner + "-" + component
	if len(name) <= validation.DNS1123LabelMaxLength && !strings.Contains(name, ".") {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := "-" + hex.EncodeToString(sum[:4])
	name = strings.ReplaceAll(name, ".", "-")
	return strings.TrimRight(name[:min(len(name), validation.DNS1123LabelMaxLength-len(suffix))], "-") + suffix
}

// InstanceOf is the name that a component's objects take under an owner.
func InstanceOf(owner string, component *v1alpha1.Component) string {
	if component.InstanceName != "" {
		return component.InstanceName
	}
	return InstanceName(owner, component.Name)
}

// some joins the first few names.
func some(names []string) string {
	return cmp.Or(message.Join(names, ", ", 8), "none")
}

func namesOf(components []v1alpha1.Component) []string {
	names := make([]string, len(components))
	for i := range components {
		names[i] = components[i].Name
	}
	return names
}
