package components

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/cli"
	"github.com/trimtab-dev/trimtab/internal/cli/diff"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func (r *rig) diff(manifests []string, flags ...string) (code int, out string) {
	var text strings.Builder
	streams := cli.Streams{In: strings.NewReader(r.expand(strings.Join(manifests, "\n---\n"))), Out: &text, Err: &text}
	code = cli.Run(r.Context(), append([]string{"diff", "-f", "-", "--kubeconfig", kubeconfig}, flags...), streams)
	return code, text.String()
}

// predict checks what diff says of the components' objects, as ACTION KIND/NAME, and then that applying the manifests does
// just that.
func (r *rig) predict(want []string, manifests ...string) {
	r.Helper()
	code, out := r.diff(manifests, "-o", "json")
	var report struct{ Changes []diff.Change }
	if err := json.Unmarshal([]byte(out), &report); err != nil || code != 1 {
		r.Fatalf("diff exits with %d: %s", code, out)
	}
	var got []string
	before := map[string]string{}
	for _, c := range report.Changes {
		if c.Owner == "" {
			continue
		}
		key := strings.TrimPrefix(strings.ToLower(c.Kind), "persistentvolume") + "/" + c.Name
		got = append(got, fmt.Sprint(c.Action, " ", key))
		if c.Action == diff.Created {
			r.absent(key)
		} else {
			before[key] = r.uid(key)
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		r.Fatalf("diff says %q, want %q:\n%s", got, want, out)
	}

	r.apply(manifests...)
	clustertest.Eventually(r.TB, "diff to find no change", func() error {
		if code, out := r.diff(manifests); code != 0 {
			return fmt.Errorf("it exits with %d: %s", code, out)
		}
		return nil
	})
	for _, change := range got {
		switch action, key, _ := strings.Cut(change, " "); diff.Action(action) {
		case diff.Pruned:
			r.absent(key)
		case diff.Changed, diff.Retained:
			r.survives(key, before[key])
		default:
			r.await(key, "{.metadata.uid}", func(uid string) bool { return uid != before[key] })
		}
	}
}

func TestDiffSaysWhatThenHappens(t *testing.T) {
	r := trusted(t)
	note := func(suffix string) string {
		return definition("note", `parameter: text: string, output: {apiVersion: "v1", kind: "ConfigMap", data: text: parameter.text + "`+suffix+`"}`)
	}
	task := func(image string) string { return "{name: migrate, type: task, properties: {image: " + image + "}}" }
	const says = "{name: a, type: note, properties: {text: one}}"
	r.predict([]string{"created configmap/shop-a", "created job/shop-migrate", "created claim/data", "created configmap/old"},
		note(""), application("shop", says, task("one"), objects("db", claim("1Gi", "ReadWriteOnce"), configMap("name: old"))))
	r.predict([]string{"replaced job/shop-migrate", "retained claim/data", "pruned configmap/old"}, application("shop", says, task("two")))
	r.predict([]string{"created configmap/prod-a"}, trimtab("ApplicationBinding", "prod", "application: shop, overrides: [{component: migrate, disable: true}]"))
	r.predict([]string{"changed configmap/shop-a", "changed configmap/prod-a"}, note("s"))
}

// diffSays checks that diff reports changes and no refusal, in lines that begin as those wanted do.
func (r *rig) diffSays(manifest string, want ...string) {
	r.Helper()
	code, out := r.diff([]string{manifest})
	if code != 1 {
		r.Errorf("diff exits with %d, want 1:\n%s", code, out)
	}
	for _, line := range want {
		r.mentions(out, "\n"+line)
	}
}

func TestDiffCountsOnTheCRDsThatAChangeBrings(t *testing.T) {
	const gadget = `{apiVersion: $NS.test/v1, kind: Gadget, metadata: {name: g}, a: x`
	for name, component := range map[string]func(r *rig, crd, object string) string{
		"in crds/": func(r *rig, crd, object string) string {
			chart := chartOf(r.expand(object))
			chart.Files["crds/gadgets.yaml"] = r.expand(crd)
			r.publish(chart)
			return "{name: a, type: chart}"
		},
		"among the objects": func(r *rig, crd, object string) string {
			text, err := yaml.YAMLToJSON([]byte(crd))
			r.must(err)
			return objects("a", string(text), object)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.apply(clusterAdmin)
			shop := application("shop", component(r, gadgets("a"), gadget+"}"))
			r.diffSays(shop, "created  CustomResourceDefinition gadgets.$NS.test", "created  Gadget $NS/g")
			r.apply(shop)
			r.ready("app/shop")

			r.patch("app/shop", `{"spec": {"suspend": true}}`)
			r.diffSays(application("shop", component(r, gadgets("a", "b"), gadget+", b: z}")),
				"changed  CustomResourceDefinition gadgets.$NS.test", "changed  Gadget $NS/g", "    +b: z")
		})
	}
}

func TestDiffCountsOnANamespaceThatAnotherApplicationMakes(t *testing.T) {
	r := newRig(t)
	r.apply(clusterAdmin)
	user := func(name string) string {
		return application(name, objects("all", configMap("namespace: $NS-shared, name: "+name)))
	}
	maker := application("b", objects("all", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-shared}}"))
	r.diffSays(user("a")+"\n---\n"+maker+"\n---\n"+user("c"), "created  ConfigMap $NS-shared/a", "created  ConfigMap $NS-shared/c")
	if code, out := r.diff([]string{user("a"), user("c")}); code != 2 {
		t.Errorf("with no Namespace, diff exits with %d, want 2:\n%s", code, out)
	}
}

func TestDiffPassesOnWhatTheServerAndTheControllerWouldSay(t *testing.T) {
	r := trusted(t)
	shop := application("shop", "{name: web, type: worker, properties: {image: a, env: [{name: A, value: b}, {name: A, value: c}]}}")
	_, out := r.diff([]string{shop})
	r.mentions(out, "warning: spec.template.spec.containers[0].env[1]: hides previous definition")
	r.apply(application("shop", objects("all", configMap(""))))
	r.ready("app/shop")
	_, out = r.diff([]string{trimtab("ApplicationBinding", "prod", "application: shop, revision: shop-v1")})
	r.mentions(out, "refused  ApplicationBinding $NS/prod (spec.revision shop-v1 has no digest")
}

func TestDiffSaysWhatHooksDo(t *testing.T) {
	r := newRig(t)
	r.apply(clusterAdmin)
	r.publish(chartOf(configMap("name: settings"), hookJob("migrate", "pre-install,pre-upgrade,post-upgrade"),
		r.expand(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS, annotations: {
  helm.sh/hook: "pre-upgrade,post-upgrade", helm.sh/hook-delete-policy: hook-succeeded}}}`),
		configMap("name: {{ .Values.hook }}, annotations: {helm.sh/hook: pre-upgrade}")))
	shop := func(hook string) string {
		return application("shop", "{name: db, type: chart, properties: {hook: "+hook+"}}")
	}
	r.diffSays(shop("one"), "created  Job $NS/migrate (a pre-install hook)")
	r.apply(shop("one"), configMap("namespace: $NS, name: taken"))
	r.ready("app/shop")
	r.diffSays(shop("two"), "replaced Job $NS/migrate (a pre-upgrade hook)", "replaced Job $NS/migrate (a post-upgrade hook)",
		"created  ClusterRole $NS (a pre-upgrade hook)", "created  ClusterRole $NS (a post-upgrade hook)", "created  ConfigMap $NS/two")
	if code, out := r.diff([]string{shop("taken")}); code != 2 || !strings.Contains(out, r.expand("refused  ConfigMap $NS/taken")) {
		t.Errorf("diff exits with %d, want 2 and the hook refused:\n%s", code, out)
	}
}

func TestDiffMasksSecretsAndReportsRefusals(t *testing.T) {
	r := trusted(t)
	shop := func(password, more string) []string {
		return []string{application("shop", objects("a", "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "+password+"}}", more))}
	}
	r.apply(append(shop("first-horse", configMap("name: mine")), configMap("namespace: $NS, name: taken"))...)
	r.ready("app/shop")
	for _, tc := range []struct {
		manifests []string
		code      int
		says      string
	}{
		{shop("first-horse", configMap("name: mine")), 0, "No changes."},
		{shop("other-horse", configMap("name: mine")), 1, "+  password: (secret"},
		{shop("first-horse", configMap("name: taken")), 2, "refused  ConfigMap"},
		{shop("first-horse", configMap("name: mine")+", {apiVersion: example.com/v1, kind: Gadget, metadata: {name: g}}"), 2, "does not serve Gadget"},
		{[]string{application("3d", "{name: web, type: webservice, properties: {image: a, ports: [{port: 80, expose: true}]}}")}, 2, "give the component an instanceName"},
		{[]string{application("shop", "{name: a, type: unknown}")}, 2, `no ComponentDefinition "unknown"`},
	} {
		// aG9yc2U is the end of either password in base64.
		if code, out := r.diff(tc.manifests); code != tc.code || !strings.Contains(out, tc.says) || strings.Contains(out, "horse") || strings.Contains(out, "aG9yc2U") {
			t.Errorf("diff exits with %d, want %d, %q and no password:\n%s", code, tc.code, tc.says, out)
		}
	}
}

func TestDiffActsAsTheServiceAccount(t *testing.T) {
	r := newRig(t)
	const rbac = "{apiVersion: rbac.authorization.k8s.io/v1, metadata: {namespace: $NS, name: deployer}, "
	role := func(resources string) string {
		return rbac + `kind: Role, rules: [{apiGroups: [""], resources: [` + resources + `], verbs: [get, create, patch]}]}`
	}
	shop := func(account string, manifests ...string) string {
		return trimtab("Application", "shop", "serviceAccountName: "+account+", components: ["+objects("a", manifests...)+"]")
	}
	one, secret := configMap("name: one"), "{apiVersion: v1, kind: Secret, metadata: {name: login}}"
	r.apply(role("configmaps"), rbac+"kind: RoleBinding, roleRef: {kind: Role, name: deployer}, subjects: [{kind: ServiceAccount, name: deployer}]}",
		"{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: $NS, name: deployer}}", shop("deployer", one))
	r.ready("app/shop")
	for _, tc := range []struct {
		manifests []string
		code      int
		says      string
	}{
		{[]string{shop("deployer", one, configMap("name: two"))}, 1, "created  ConfigMap"},
		{[]string{shop("deployer", one, secret)}, 2, `:deployer" cannot`},
		{[]string{role("configmaps"), shop("deployer", one, secret)}, 2, `:deployer" cannot`},
		{[]string{role("configmaps, secrets"), shop("deployer", one, secret)}, 1, "were not checked: the files change roles"},
		{[]string{shop("deployer", configMap("name: two"))}, 2, `cannot delete resource "configmaps"`},
		{[]string{shop("nobody", one)}, 2, "nobody does not exist"},
	} {
		if code, out := r.diff(tc.manifests); code != tc.code || !strings.Contains(out, tc.says) {
			t.Errorf("diff exits with %d, want %d and %q:\n%s", code, tc.code, tc.says, out)
		}
	}
	r.apply(shop("deployer", one, secret))
	r.because("app/shop", "Forbidden")
}

func TestUnnamedObjectsKeepTheirNames(t *testing.T) {
	r := trusted(t)
	shop := func(labels ...string) string {
		entries := []string{configMap("")}
		for _, holds := range labels {
			entries = append(entries, strings.Replace(claim("1Gi", "ReadWriteOnce"), "name: data", "labels: {holds: "+holds+"}", 1))
		}
		return application("shop", objects("all", entries...))
	}
	r.apply(shop("scratch", "database"))
	r.await("app/shop", "{.status.currentRevision}", func(revision string) bool { return revision != "" })
	database := r.uid("claim/shop-all-objects-2")
	prod := func(pin string) string {
		return trimtab("ApplicationBinding", "prod", "application: shop, revision: "+pin)
	}
	r.apply(prod(r.pins()[0]))
	production := r.uid("claim/prod-all-objects-2")
	if err := shared.Apply(t.Context(), []byte(r.expand(shop("main")))); err == nil || !strings.Contains(err.Error(), "cannot tell which") {
		t.Errorf("an ambiguous edit gives %v", err)
	}
	r.predict([]string{"retained claim/shop-all-objects-1"}, shop("database"))
	r.predict([]string{"changed claim/shop-all-objects-2"}, shop("main"))
	r.survives("claim/shop-all-objects-2", database)
	r.is("claim/shop-all-objects-1", "{.metadata.labels.holds}", "scratch")

	// The promotion passes over three edits. Taken as one, they would have changed both claims in place.
	r.predict([]string{"created claim/shop-all-objects-3"}, shop("main", "cache"))
	r.predict([]string{"retained claim/prod-all-objects-1", "changed claim/prod-all-objects-2", "created claim/prod-all-objects-3"}, prod(r.pins()[3]))
	r.survives("claim/prod-all-objects-2", production)
	r.is("claim/prod-all-objects-2", "{.metadata.labels.holds}", "main")
}

func TestSuspendAndResume(t *testing.T) {
	r := trusted(t)
	shop := func(name string) string { return application("shop", objects("a", configMap("name: "+name))) }
	r.apply(shop("one"))
	r.ready("app/shop")
	one := r.uid("configmap/one")
	r.command("", "suspend", "shop", "-n", r.ns, "--kubeconfig", kubeconfig)
	r.ready("app/shop")
	r.apply(shop("two"))
	r.because("app/shop", "Suspended")
	r.survives("configmap/one", one)
	r.absent("configmap/two")
	if code, out := r.diff([]string{shop("two")}); code != 1 || !strings.Contains(out, "once it is resumed") {
		t.Errorf("diff exits with %d: %s", code, out)
	}
	r.command("", "resume", "application/shop", "-n", r.ns, "--kubeconfig", kubeconfig)
	r.ready("app/shop")
	r.gone("configmap/one")
}

func TestDiffReportsARetainedClaimOnce(t *testing.T) {
	r := trusted(t)
	spec := "components: [" + objects("db", claim("1Gi", "ReadWriteOnce")) + "]"
	r.apply(trimtab("Application", "shop", spec))
	r.await("app/shop", "{.status.currentRevision}", func(revision string) bool { return revision != "" })
	r.predict([]string{"retained claim/data"}, trimtab("Application", "shop", spec+", bindingsOnly: true"))
}
