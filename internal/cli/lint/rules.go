package lint

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// programs holds each rule of the CRDs compiled, or nil.
var programs sync.Map

// program returns nil for a rule that needs the stored object or one of Kubernetes' own CEL libraries.
func program(rule string) cel.Program {
	known, ok := programs.Load(rule)
	if !ok {
		if env, err := cel.NewEnv(cel.Variable("self", cel.DynType)); err == nil {
			if ast, issues := env.Compile(rule); issues.Err() == nil {
				known, _ = env.Program(ast)
			}
		}
		programs.Store(rule, known)
	}
	compiled, _ := known.(cel.Program)
	return compiled
}

// checkRules reports what breaks a CRD's CEL rules. Selectors have checks of their own, which say more.
func (c *checker) checkRules(at path, value any, s *spec.Schema) {
	rules, _ := s.Extensions["x-kubernetes-validations"].([]any)
	if len(rules) == 0 || slices.ContainsFunc(at, func(step string) bool { return strings.HasSuffix(strings.ToLower(step), "selector") }) {
		return
	}
	for _, entry := range rules {
		fields, _ := entry.(map[string]any)
		rule, _ := fields["rule"].(string)
		message, _ := fields["message"].(string)
		if compiled := program(rule); compiled != nil {
			// A rule that cannot be evaluated has met a fault that is reported in its own place.
			if result, _, _ := compiled.Eval(map[string]any{"self": value}); result == types.False {
				c.invalid(at, message)
			}
		}
	}
}

// checkListKeys reports items that share the key of a list that is a map.
func (c *checker) checkListKeys(at path, items []any, s *spec.Schema) {
	keys, _ := s.Extensions.GetStringSlice("x-kubernetes-list-map-keys")
	if len(keys) != 1 {
		return
	}
	seen := map[string]bool{}
	for i, item := range items {
		fields, _ := item.(map[string]any)
		if name, ok := fields[keys[0]].(string); ok {
			if seen[name] {
				c.add(at.child(strconv.Itoa(i), keys[0]), DuplicateName, Error, "%.80q is already in the list", name)
			}
			seen[name] = true
		}
	}
}
