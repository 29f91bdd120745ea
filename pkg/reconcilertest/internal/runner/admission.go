package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/realcluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// admitter calls a run's admission handlers as an API server would.
type admitter struct{ *env }

// admit puts the handlers in the path of the home cluster's writes, in the order in which a process registers them.
func (a admitter) admit(handlers *process) error {
	var hooks []realcluster.Hook
	for _, scope := range handlers.Scopes {
		for _, hook := range scope.Hooks {
			if err := hook.Validate(); err != nil {
				return fmt.Errorf("the handler %s: %w", hook.Name, err)
			}
			hooks = append(hooks, realcluster.Hook{Hook: hook, Review: func(ctx context.Context, req *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
				return a.review(ctx, scope, hook, req)
			}})
		}
	}
	if tenancy, ok := a.clusters.Home().Backend.(*realcluster.Tenancy); ok {
		return tenancy.ServeHooks(hooks)
	}
	var again []realcluster.Hook
	for i, hook := range hooks {
		if hook.Reinvoke && slices.ContainsFunc(hooks[i+1:], func(later realcluster.Hook) bool { return later.Mutating && mayOverlap(hook.Hook, later.Hook) }) {
			again = append(again, hook)
		}
	}
	for _, hook := range append(hooks, again...) {
		a.clusters.Home().Server.AddHook(apiserver.Hook{
			Name: hook.Name, Mutating: hook.Mutating, Exact: hook.Exact, Admit: hook.Review,
			Matches: func(req *admissionv1.AdmissionRequest) bool { return a.matchesRules(hook.Hook, req) },
		})
	}
	return nil
}

func mayOverlap(a, b *webhook.Hook) bool {
	return len(a.Rules)+len(b.Rules) > 0 || slices.ContainsFunc(a.Kinds, func(kind schema.GroupVersionKind) bool {
		return slices.ContainsFunc(b.Kinds, func(other schema.GroupVersionKind) bool { return kind.GroupKind() == other.GroupKind() })
	})
}

// matchesRules looks the hook's kinds up each time, since a CRD may come later in the row.
func (a admitter) matchesRules(hook *webhook.Hook, req *admissionv1.AdmissionRequest) bool {
	return webhook.MatchesRules(hook.ResolveRules(func(kind schema.GroupVersionKind) string {
		if kind.Group != req.Resource.Group {
			return ""
		}
		resource, _ := a.clusters.Home().Mapping(kind)
		return resource.Resource
	}), req)
}

// review does the API server's part in calling a handler: selection, the deadline and the failure policy.
func (a admitter) review(request context.Context, scope *host.Scope, hook *webhook.Hook, req *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	allowed := &admissionv1.AdmissionResponse{Allowed: true}
	if a.isReal() && !a.matchesRules(hook, req) {
		return allowed
	}
	var namespaceLabels map[string]string
	if hook.NamespaceSelector != nil && req.Namespace != "" {
		if namespace, _ := a.clusters.Admin("", "").Find(a.ctx, objects.Namespace(req.Namespace)); namespace != nil {
			namespaceLabels = namespace.GetLabels()
		}
	}
	if !hook.MatchesSelectors(req, namespaceLabels) {
		return allowed
	}
	matches, err := a.meetsConditions(hook, req)
	if err == nil && !matches {
		return allowed
	}
	if err == nil {
		err = scope.Ready()
	}
	if err == nil {
		timeout := hook.Timeout
		if timeout == 0 {
			timeout = 10 * time.Second
		}
		// The requester's values, such as the reconcile that it belongs to, do not cross the network.
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		defer context.AfterFunc(request, cancel)()
		var resp *admissionv1.AdmissionResponse
		if resp, err = hook.Review(ctx, req); err == nil {
			return resp
		}
	}
	a.trace.Add(trace.Errors, err.Error())
	a.trace.Tellf("  the handler %s cannot decide: %v", hook.Name, err)
	if p, ok := errors.AsType[*webhook.PanicError](err); ok && !a.plan.expectsError(err.Error()) {
		a.findings.Addf(trace.Panicked, "the handler %s: %v\n%s", hook.Name, err, panicStack(p.Stack))
	}
	if hook.FailOpen {
		return allowed
	}
	return webhook.Undecided(err)
}

var (
	conditionEnv = sync.OnceValues(func() (*cel.Env, error) {
		return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).StoredExpressionsEnv().Extend(
			cel.Variable("object", cel.DynType), cel.Variable("oldObject", cel.DynType), cel.Variable("request", cel.DynType))
	})
	conditionPrograms sync.Map // expression to cel.Program
)

func compileCondition(expression string) (cel.Program, error) {
	if program, ok := conditionPrograms.Load(expression); ok {
		return program.(cel.Program), nil
	}
	env, err := conditionEnv()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(expression)
	if err := issues.Err(); err != nil {
		return nil, err
	}
	program, err := env.Program(checked)
	if err == nil {
		conditionPrograms.Store(expression, program)
	}
	return program, err
}

// meetsConditions follows the API server: one false condition outweighs any that fail.
func (a admitter) meetsConditions(hook *webhook.Hook, req *admissionv1.AdmissionRequest) (_ bool, failed error) {
	if len(hook.MatchConditions) == 0 || a.isReal() {
		return true, nil
	}
	var request map[string]any
	data, err := json.Marshal(req)
	if err == nil {
		err = kjson.Unmarshal(data, &request)
	}
	if err != nil {
		return false, err
	}
	variables := map[string]any{"object": request["object"], "oldObject": request["oldObject"], "request": request}
	for _, condition := range hook.MatchConditions {
		program, err := compileCondition(condition.Expression)
		if err != nil {
			a.findings.Addf(trace.BadRow, "the match condition %s of %s does not compile; in memory there is no authorizer: %v", condition.Name, hook.Name, err)
			return false, err
		}
		if result, _, err := program.Eval(variables); err != nil {
			failed = fmt.Errorf("the match condition %s: %w", condition.Name, err)
		} else if met, _ := result.Value().(bool); !met {
			return false, nil
		}
	}
	return failed == nil, failed
}
