// Command crddiff lists the changes between two folders of CustomResourceDefinitions that could break a stored object
// or a client, and exits with 1 if there are any.
//
//	crddiff OLD NEW
//
// It errs on the side of refusing: a change passes only if it is known to be harmless.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/trimtab-dev/trimtab/hack/internal/crds"
)

type (
	definition = apiextensionsv1.CustomResourceDefinition
	version    = apiextensionsv1.CustomResourceDefinitionVersion
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: crddiff OLD NEW")
		os.Exit(2)
	}
	before, beforeErr := crds.Read(os.Args[1])
	after, afterErr := crds.Read(os.Args[2])
	if err := errors.Join(beforeErr, afterErr); err != nil {
		fmt.Fprintln(os.Stderr, "crddiff:", err)
		os.Exit(2)
	}
	found := compare(before, after)
	for _, line := range found {
		fmt.Println("-", line)
	}
	if len(found) > 0 {
		os.Exit(1)
	}
}

// breaks are incompatible changes, one line each.
type breaks []string

func (b *breaks) add(where, format string, args ...any) {
	*b = append(*b, where+": "+fmt.Sprintf(format, args...))
}

func compare(before, after []definition) breaks {
	var b breaks
	for _, was := range before {
		i := slices.IndexFunc(after, func(d definition) bool { return d.Name == was.Name })
		if i < 0 {
			b.add(was.Name, "removed")
			continue
		}
		is := after[i].Spec
		b.same(was.Name, "scope", was.Spec.Scope, is.Scope)
		b.same(was.Name, "kind", was.Spec.Names.Kind, is.Names.Kind)
		b.same(was.Name, "listKind", was.Spec.Names.ListKind, is.Names.ListKind)
		b.same(was.Name, "singular", was.Spec.Names.Singular, is.Names.Singular)
		b.kept(was.Name, "short name", texts(was.Spec.Names.ShortNames), texts(is.Names.ShortNames))
		b.kept(was.Name, "category", texts(was.Spec.Names.Categories), texts(is.Names.Categories))
		for _, v := range was.Spec.Versions {
			where := was.Name + "/" + v.Name
			if i := slices.IndexFunc(is.Versions, func(other version) bool { return other.Name == v.Name }); i < 0 {
				b.add(where, "removed")
			} else {
				b.version(where, v, is.Versions[i])
			}
		}
	}
	return b
}

func (b *breaks) version(where string, was, is version) {
	if was.Served && !is.Served {
		b.add(where, "no longer served")
	}
	var had, has apiextensionsv1.CustomResourceSubresources
	if was.Subresources != nil {
		had = *was.Subresources
	}
	if is.Subresources != nil {
		has = *is.Subresources
	}
	// Gaining it is a break too: a write to the object then drops the status.
	b.same(where, "the status subresource", had.Status, has.Status)
	if had.Scale != nil {
		b.same(where, "the scale subresource", had.Scale, has.Scale)
	}
	b.kept(where, "selectable field", texts(was.SelectableFields), texts(is.SelectableFields))
	b.schema(where+" ", *was.Schema.OpenAPIV3Schema, *is.Schema.OpenAPIV3Schema)
}
