package validation_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/engine"
	"github.com/trimtab-dev/trimtab/internal/render/sandbox"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/validation"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

// stalling never finishes a template that says so, and ignores its context as CUE does.
type stalling struct{ render.Renderer }

func (s stalling) Check(ctx context.Context, request render.Request) error {
	if strings.Contains(request.Component.Definition.Template, "runaway") {
		<-ctx.Done()
		time.Sleep(time.Minute)
	}
	return s.Renderer.Check(ctx, request)
}

var options = rt.Options{
	CRDs:           rt.Objects{rt.Files("../../../config/300-crd-*definition.yaml", "../../../config/300-crd-storedrevision.yaml", "../../../config/300-crd-application.yaml", "../../../config/300-crd-applicationbinding.yaml")},
	RBAC:           rt.Objects{rt.Files("../../../config/222-rbac-revisions.yaml", "../../../config/21?-rbac-*.yaml")},
	ServiceAccount: "trimtab-system/trimtab-webhook", Namespace: "trimtab-system",
	Context: func(ctx context.Context) context.Context { return sandbox.WithRenderer(ctx, stalling{engine.New()}) },
}

func object(kind, metadata, spec string) runtime.Object {
	return rt.YAML(fmt.Sprintf(`{apiVersion: trimtab.dev/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}`, kind, metadata, spec))
}

func definition(metadata, template string) runtime.Object {
	return object("ComponentDefinition", metadata, fmt.Sprintf(`schematic: {cue: {template: %q}}`, template))
}

func app(components ...string) runtime.Object {
	return object("Application", "shop", "components: [{"+strings.Join(components, "}, {")+"}]")
}

func abstract(component string) runtime.Object {
	return object("Application", "shop", "bindingsOnly: true, components: [{"+component+"}]")
}

// appliedWithNull is a binding whose file removed the property size, and that reached the server with these properties.
func appliedWithNull(name, properties string) runtime.Object {
	const file = `{"spec": {"overrides": [{"component": "a", "properties": {"size": null}}]}}`
	return object("ApplicationBinding", name+", annotations: {kubectl.kubernetes.io/last-applied-configuration: '"+file+"'}",
		"application: shop, overrides: [{component: a, properties: "+properties+"}]")
}

func binding(spec string) runtime.Object {
	return object("ApplicationBinding", "prod", "application: shop, "+spec)
}

const (
	template = `output: {apiVersion: "v1", kind: "ConfigMap"}, parameter: {port: int}`
	good     = `name: a, type: web, properties: {port: 80}`
	wrong    = `name: a, type: web, properties: {port: eighty}`
)

func TestAdmission(t *testing.T) {
	t.Parallel()
	web, quiet := definition("web", template), rt.Warned("").Times(0)
	as := func(account, properties string) runtime.Object {
		return object("Application", "shop", "serviceAccountName: "+account+", components: [{name: a, type: web, properties: "+properties+"}]")
	}
	rt.Table{{
		Name:  "a wrong, missing or unknown property is refused",
		Given: rt.Objects{web},
		Steps: rt.Steps{
			rt.Apply(app(wrong)).Denied(`component "a"`), rt.Apply(app(wrong)).Denied("port"), rt.Apply(app(wrong)).Denied("int"),
			rt.Apply(app(`name: a, type: web`)).Denied("port"),
			rt.Apply(app(`name: a, type: web, properties: {port: 80, prot: 1}`)).Denied("prot"),
			rt.Apply(app(good + `, traits: [{type: later}, {type: scaler, properties: {replicas: many}}]`)).Denied("replicas"),
			rt.Apply(app(good)), quiet,
		},
		Want: rt.Objects{app(good)},
	}, {
		Name: "a cycle and another Application's revision are refused",
		Steps: rt.Steps{
			rt.Apply(app(good+", dependsOn: [b]", "name: b, type: web, dependsOn: [a]")).Denied("cycle"),
			rt.Apply(app(`name: a, type: "web@revision:blog-v1"`)).Denied(`not a revision of Application "shop"`),
		},
		Expect: rt.Expectations{rt.Absent(object("Application", "shop", ""))},
	}, {
		Name:  "what is not there yet is a warning",
		Given: rt.Objects{object("ComponentDefinition", "chart", `schematic: {helm: {repository: "https://charts.example", chart: web, version: 1.0.0}}`)},
		Steps: rt.Steps{
			rt.Apply(binding("overrides: [{component: a}]")), rt.Warned("the overrides were not checked"),
			rt.Apply(app(wrong)), rt.Warned(`there is no ComponentDefinition "web"`),
			rt.Apply(app(`name: a, type: "chart@v7"`)), rt.Warned(`has no version "v7"`),
			rt.Apply(app(`name: a, type: "webservice@v1"`)), rt.Warned("is built in"),
			rt.Apply(app(`name: a, type: chart`)), rt.Warned(`component "a" was not checked`),
			rt.Apply(binding("revision: shop-v9")), rt.Warned("revision shop-v9 does not exist"),
		},
		Want: rt.Objects{binding("revision: shop-v9")},
	}, {
		Name:  "what was admitted can be annotated, fixed bit by bit and deleted",
		Given: rt.Objects{web, app(wrong), definition("broken", "output: {")},
		Steps: rt.Steps{
			rt.Apply(object("Application", "shop, annotations: {a: b}", "components: [{"+wrong+"}]")), quiet,
			rt.Apply(definition("broken, annotations: {a: b}", "output: {")), quiet,
			rt.Apply(app(wrong, `name: b, type: web, properties: {port: 80}`)), rt.Warned(`component "a"`),
			rt.Delete(web), rt.Warned("stays until it is no longer used by Application shop"),
			rt.Delete(app(wrong), definition("broken", "")), quiet,
		},
		Expect: rt.Expectations{rt.Absent(object("Application", "shop", ""))},
	}, {
		Name:  "overrides must fit",
		Given: rt.Objects{web, app(good)},
		Steps: rt.Steps{
			rt.Apply(binding("overrides: [{component: z}]")).Denied(`"z" matches no component`),
			rt.Apply(binding("overrides: [{component: a, properties: {port: x}}]")).Denied("port"),
			rt.Apply(binding("overrides: [{component: a, traits: [{type: scaler, properties: {replicas: x}}]}]")).Denied("replicas"),
			rt.Apply(binding("revision: v1")).Denied("lists the pins"),
			rt.Apply(binding("overrides: [{component: a, properties: {port: 81}}]")), quiet,
			rt.Apply(app(`name: b, type: web, properties: {port: 80}`)),
		},
		Expect: rt.Expectations{rt.Warned("ApplicationBinding prod stays as it is")},
	}, {
		Name:  "under bindingsOnly what is required may be left to the bindings",
		Given: rt.Objects{web},
		Steps: rt.Steps{
			rt.Apply(abstract(wrong)).Denied("must be int"), rt.Apply(abstract(`name: a, type: web, properties: {prot: 1}`)).Denied("prot"),
			rt.Apply(abstract("name: a, type: web")), quiet,
			rt.Apply(binding("")).Denied("port is required"),
			rt.Apply(binding("overrides: [{component: a, properties: {port: 81}}]")), quiet,
			rt.Apply(app("name: a, type: web")).Denied("port is required"),
			rt.Apply(abstract("name: a, type: web}, {name: b, type: web")), rt.Warned(`prod stays as it is until it is fixed: component "b"`),
		},
	}, {
		Name:  "a null that kubectl has dropped is a warning",
		Given: rt.Objects{web, app(good)},
		Steps: rt.Steps{rt.Apply(appliedWithNull("kept", "{size: null}")), quiet, rt.Apply(appliedWithNull("lost", "{}")), rt.Warned("--server-side")},
	}, {
		Name:  "the operator limits ServiceAccounts",
		Given: rt.Objects{web, rt.Setting(settings.Name, map[string]string{"service-accounts": "deployer"})},
		Steps: rt.Steps{
			rt.Apply(app(good)).Denied(`"default" is not allowed`), rt.Apply(as("admin", "{port: 80}")).Denied(`"admin" is not allowed`),
			rt.Apply(object("Application", "shop", "selector: {matchLabels: {a: b}}")), rt.Apply(app(good)).Denied("not allowed"),
			rt.Apply(as("deployer", "{port: 80}")),
			rt.Apply(rt.Setting(settings.Name, map[string]string{"service-accounts": "other"})), rt.Apply(as("deployer", "{port: 81}")),
		},
		Expect: rt.Expectations{rt.Warned(`"deployer" is not allowed`)},
	}, {
		Name: "a definition must compile",
		Steps: rt.Steps{
			rt.Apply(definition("web", "output: {")).Denied("web"),
			rt.Apply(object("TraitDefinition", "mark", `schematic: {cue: {template: "patch: nowhere"}}`)).Denied("nowhere"),
			rt.Apply(web), quiet,
		},
		Want: rt.Objects{web},
	}, {
		Name:  "a runaway template is a warning, and hides no fault found before it",
		Given: rt.Objects{web, definition("slow", template+" // runaway")},
		Steps: rt.Steps{
			rt.Apply(app(wrong, "name: b, type: slow")).Denied("port"),
			rt.Apply(app(good, "name: b, type: slow")), rt.Warned(`component "b" was not checked: it took longer than admission may`),
			rt.Advance(2 * time.Minute),
		},
		Want: rt.Objects{app(good, "name: b, type: slow")},
	}}.With(options).Run(t, validation.ApplicationWebhook, validation.BindingWebhook, validation.ComponentWebhook, validation.TraitWebhook)
}
