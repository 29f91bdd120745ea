package host

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// Definition is a controller or an admission handler that has a name, and has not been built yet.
type Definition struct {
	name  string
	build func(*Scope) error
}

// Defined is the public type that embeds a [Definition]. These methods reach into it, and importers cannot.
type Defined interface{ defined() Definition }

func (d Definition) defined() Definition     { return d }
func (d *Definition) define(with Definition) { *d = with }

// Define returns a definition whose build sets the scope's Loop, or adds its webhooks.
func Define[D Defined, P interface {
	*D
	define(Definition)
}](name string, build func(*Scope) error) (d D) {
	P(&d).define(Definition{name, build})
	return d
}

// NameOf returns the name given to [Define].
func NameOf(d Defined) string { return d.defined().name }

// Check refuses names that cannot serve in a Lease, a finalizer or a label, and those used twice.
func Check[D Defined](definitions []D) error {
	seen := map[string]bool{}
	for _, definition := range definitions {
		d := definition.defined()
		if d.build == nil {
			return errors.New("a definition is empty: make it with Define")
		}
		if problems := validation.IsDNS1123Label(d.name); len(problems) > 0 {
			return fmt.Errorf("%q cannot name a controller: %s", d.name, strings.Join(problems, "; "))
		}
		if d.name == kube.Shared {
			return fmt.Errorf("%q cannot name a controller: metrics use it for requests that belong to none", d.name)
		}
		if seen[d.name] {
			return fmt.Errorf("two definitions are named %q", d.name)
		}
		seen[d.name] = true
	}
	return nil
}
