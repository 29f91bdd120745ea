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

// Define returns a definition whose build sets the scope's Loop or Hook.
func Define(name string, build func(*Scope) error) Definition {
	return Definition{name, build}
}

// Name identifies the definition in flags, logs, metrics and Leases.
func (d Definition) Name() string { return d.name }

// Check refuses names that cannot serve in a Lease, a finalizer or a label, and those used twice.
func Check(definitions []Definition) error {
	seen := map[string]bool{}
	for _, d := range definitions {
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
