package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"knative.dev/pkg/logging"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/roundtrip"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// converter returns the converter of a kind, or nil. The given objects are stored before the handlers start, with the
// one that was built for the setting.
func (e *env) converter(kind schema.GroupKind) *webhook.Converter {
	converters := e.plan.converters
	if running := e.converters.Load(); running != nil {
		converters = *running
	}
	if i := slices.IndexFunc(converters, func(c *webhook.Converter) bool { return c.Kind == kind }); i >= 0 {
		return converters[i]
	}
	return nil
}

func (e *env) serveConverters(server *apiserver.Server) {
	for _, c := range e.plan.converters {
		server.SetConverter(c.Kind, func(object []byte, version string) ([]byte, error) {
			return e.converter(c.Kind).To(context.Background(), object, version)
		})
	}
}

// serveWebhooks puts the handlers' process to work, and checks what is the same for every row of the table.
func (e *env) serveWebhooks(handlers *process) error {
	var converters []*webhook.Converter
	for _, scope := range handlers.Scopes {
		converters = append(converters, scope.Converters...)
	}
	e.converters.Store(&converters)
	if !e.plan.Waives(trace.Permitted) && !e.plan.checkedRegistration.Swap(true) {
		e.checkRegistration(handlers.Scopes)
	}
	if !e.plan.Waives(trace.RoundTrips) && !e.plan.checkedRoundTrips.Swap(true) {
		e.checkRoundTrips(converters)
	}
	return admitter{e}.admit(handlers)
}

func (e *env) checkRoundTrips(converters []*webhook.Converter) {
	var known []*objects.Object
	for _, d := range slices.Concat(e.plan.documents(), e.plan.crds) {
		known = append(known, d.Object)
	}
	for _, c := range converters {
		if err := roundtrip.Check(logging.WithLogger(e.ctx, zap.NewNop().Sugar()), c, known); err != nil {
			e.findings.Addf(trace.RoundTrips, "%s: %v", c.Name, err)
		}
	}
}

// checkRegistration holds the RBAC to what sharedmain does for webhooks, which a row does not do. An adapted program's
// roles are those of its own framework, unless the table says that Trimtab hosts it.
func (e *env) checkRegistration(scopes []*host.Scope) {
	scopes = slices.DeleteFunc(slices.Clone(scopes), func(s *host.Scope) bool { return s.Adapted && !e.plan.Hosted })
	server := e.clusters.Home().Server
	accountNamespace, account, err := serviceaccount.SplitUsername(e.plan.users[cluster.AdmissionClient])
	if len(scopes) == 0 || server == nil || err != nil {
		return
	}
	var fewest []string
	for i, p := range processesIn(e.plan.rbac, accountNamespace) {
		var missing []string
		for _, need := range e.registrationNeeds(scopes, p) {
			if !server.Allows(accountNamespace, account, need.namespace, need.PolicyRule) {
				missing = append(missing, fmt.Sprintf("%s on %s %s", strings.Join(need.Verbs, ", "), need.Resources[0], need.ResourceNames[0]))
			}
		}
		if i == 0 || len(missing) < len(fewest) {
			fewest = missing
		}
	}
	if len(fewest) > 0 {
		e.findings.Addf(trace.Permitted, "the process could not register its webhooks, since %s/%s lacks:\n%s", accountNamespace, account, trace.Indent(fewest...))
	}
}

// deployedAs is the name of a process and its system namespace, which a table is not told.
type deployedAs struct{ name, namespace string }

// processesIn returns the processes that roles could be meant for, going by the Secrets that they name. The last stands
// for any process.
func processesIn(rbac []document, namespace string) (all []deployedAs) {
	for _, d := range rbac {
		var role rbacv1.ClusterRole
		if objects.DecodeInto(d.Object, &role) != nil {
			continue
		}
		for _, rule := range role.Rules {
			for _, secret := range rule.ResourceNames {
				if name, ok := strings.CutSuffix(secret, webhook.SecretName("")); ok {
					all = append(all, deployedAs{name, cmp.Or(role.Namespace, namespace)})
				}
			}
		}
	}
	return append(all, deployedAs{"PROCESS", namespace})
}

type permission struct {
	rbacv1.PolicyRule
	namespace string
}

func (e *env) registrationNeeds(scopes []*host.Scope, p deployedAs) []permission {
	on := func(group, resource, name string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: []string{name}, Verbs: verbs}
	}
	keep := []string{"get", "watch", "create", "patch", "update"}
	needs := []permission{{on("", "secrets", webhook.SecretName(p.name), keep...), p.namespace}}
	if slices.ContainsFunc(scopes, func(s *host.Scope) bool { return len(s.Hooks) > 0 }) {
		for _, resource := range []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"} {
			needs = append(needs, permission{PolicyRule: on("admissionregistration.k8s.io", resource, webhook.ConfigurationName(p.name, p.namespace), keep...)})
		}
	}
	for _, scope := range scopes {
		for _, c := range scope.Converters {
			for resource, kind := range e.plan.Kinds {
				if resource.Group == c.Kind.Group && kind == c.Kind.Kind {
					needs = append(needs, permission{PolicyRule: on(objects.CRDKind.Group, "customresourcedefinitions", resource.String(), "get", "watch", "patch")})
				}
			}
		}
	}
	return needs
}
