package components_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

func historyAndRollback(r *rig) {
	r.apply(page("plain"), shop("one"))
	r.shows("shop", "plain one")
	r.await("ComponentDefinition", "page", "status.latestVersion", "v1")
	r.trimtab("rollback shop", 1, "shop has no earlier revision")
	r.apply(shop("two"), binding("prod", r.pin("shop-v1")))
	r.shows("shop", "plain two")
	r.apply(page(`bold\u001b`+"\x1b"), app("blog", "page", "{text: news}"))
	r.await("Application", "shop", "status.currentRevision", "shop-v3")
	r.await("ApplicationBinding", "prod", "status.currentRevision", "shop-v1")

	type entry struct {
		Name                     string
		RunBy, PinnedBy, Changes []string
	}
	var got []entry
	_, output := r.run("history shop -o json")
	r.must(json.Unmarshal([]byte(output), &got))
	none := []string{}
	if diff := cmp.Diff([]entry{
		{"shop-v1", []string{"prod"}, []string{"prod"}, none},
		{"shop-v2", none, none, []string{"web: text"}},
		{"shop-v3", []string{"application/shop"}, none, []string{"ComponentDefinition page"}},
	}, got); diff != "" {
		r.Errorf("the history (-want +got):\n%s", diff)
	}
	r.trimtab("history shop", 0, "REVISION PIN CREATED MANAGER RUN BY PINNED BY CHANGES", "application/shop - ComponentDefinition page")
	r.trimtab("history shop 1 shop-v3", 0, "- text: one + text: two", "+++ shop-v3 ComponentDefinition page", `- data: text: "plain`, `+ data: text: "bold\u001b\x1b`)
	r.trimtab("history shop v2 -o yaml", 0, "revision: shop-v2", "text: two")
	r.trimtab("history shop v9", 2, `no revision "v9" of shop; it has v1, v2, v3`)
	r.trimtab("history nobody", 2, `there is no Application "nobody"`)

	generation := r.field("ComponentDefinition", "page", "metadata.generation")
	r.trimtab("rollback shop --to v3", 0, "already has")
	r.trimtab("rollback shop --to v1 --dry-run", 0, "would be rolled back to shop-v1", "page is pinned as page@v1")
	if got := r.field("Application", "shop", "metadata.generation"); got != "2" {
		r.Errorf("the generation is %s after a dry run, want 2", got)
	}
	r.trimtab("rollback shop", 0, "shop rolled back to shop-v2", "page is pinned as page@v1", "binding prod is pinned")
	r.shows("shop", "plain two")
	r.await("Application", "shop", "status.latestRevision", "shop-v4")
	r.trimtab("history shop", 0, "Z test - - web: text", "Z trimtab", "rollback to shop-v2")
	r.shows("blog", "bold")
	if got := r.field("ComponentDefinition", "page", "metadata.generation"); got != generation {
		r.Errorf("the shared definition went from generation %s to %s", generation, got)
	}

	// A spec that makes no revision is undone by returning to the newest.
	r.apply(app("shop", "typo", "{text: two}"))
	r.trimtab("rollback shop", 0, "rolled back to shop-v4")
	r.await("Application", "shop", "spec.components", "type:page@v1")
}

func rollbackPastALostDefinition(r *rig) {
	const short = "revisionHistoryLimit: 1"
	other := func(text string) string {
		return app("shop", "k8s-objects", "{objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: shop-web}, data: {text: "+text+"}}]}", short)
	}
	r.apply(page("plain"), shop("one", short))
	r.shows("shop", "plain one")
	r.apply(other("two"))
	r.shows("shop", "two")
	r.delete("ComponentDefinition", "page", metav1.DeletePropagationBackground)
	r.await("ComponentDefinition", "page", "metadata", "absent")
	r.trimtab("rollback shop", 0, "page is pinned as page@revision:shop-v1")
	r.shows("shop", "plain one")
	r.apply(app("shop", "page@revision:shop-v1", "{text: four}", short))
	r.shows("shop", "plain four")
	r.awaitStored("shop-v1", "shop-v3", "shop-v4")
	r.trimtab("history shop", 0, "- application/shop -")
}

// rollbackToAnOlderBuiltIn starts from a revision whose k8s-objects is no release's.
func rollbackToAnOlderBuiltIn(r *rig) {
	const properties = "{objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: shop-web}, data: {text: today}}]}"
	r.apply(olderRevision(r, properties), app("shop", "k8s-objects", properties))
	r.shows("shop", "older release")
	r.await("ControllerRevision", "shop-v1", "metadata", "absent")
	r.apply(app("shop", "k8s-objects", properties, "revisionHistoryLimit: 5"))
	r.shows("shop", "today")
	r.await("Application", "shop", "status.latestRevision", "shop-v2")
	r.trimtab("rollback shop", 0, "k8s-objects is pinned as k8s-objects@revision:shop-v1")
	r.shows("shop", "older release")
	r.trimtab("rollback shop --to 2", 0, "rolled back to shop-v2")
	r.shows("shop", "today")
}

func promote(r *rig) {
	const only, overrides = "bindingsOnly: true", "overrides: [{component: web, traits: [{type: labels, properties: {tier: gold}}]}]"
	promoted := func(revision string) {
		r.eventually("staging to be Ready at "+revision, func() error {
			if code, output := r.run("promote --from staging --to prod --dry-run"); code != 0 || !strings.Contains(output, "would be pinned to "+revision) {
				return fmt.Errorf("%d: %s", code, output)
			}
			return nil
		})
		r.trimtab("promote --from staging --to prod", 0, "prod is pinned to "+revision)
	}
	r.apply(page("plain"), shop("one", only), binding("staging", ""), binding("prod", overrides), object("ApplicationBinding", "unrelated", "application: blog"))
	promoted("shop-v1")
	r.trimtab("promote --from staging --to prod", 0, "already pinned")
	r.trimtab("promote --from staging --to unrelated", 1, "unrelated binds blog")
	r.trimtab("promote --from staging --to nobody", 2, `no ApplicationBinding "nobody"`)
	r.trimtab("promote --from staging --to staging", 2, "two different")

	r.apply(shop("two", only))
	r.shows("staging", "plain two")
	r.shows("prod", "plain one")
	promoted("shop-v2")
	r.shows("prod", "plain two")
	r.await("ConfigMap", "prod-web", "metadata.labels", "tier:gold")

	refused := func(want string) {
		r.Helper()
		r.eventually("the refusal "+want, func() error {
			if code, output := r.run("promote --from staging --to prod --dry-run"); code != 1 || !strings.Contains(output, want) {
				return fmt.Errorf("%d: %s", code, output)
			}
			return nil
		})
		r.trimtab("promote --from staging --to prod", 1, want)
		r.await("ApplicationBinding", "prod", "spec.revision", "shop-v2")
	}
	r.apply(strings.Replace(shop("three", only), "name: web", "name: www", 1))
	refused(`the overrides of prod do not fit shop-v3: the override of "web" matches no component`)

	// Only the server can tell that a property does not fit.
	_, err := r.resource("ApplicationBinding").Patch(r.Context(), "prod", types.MergePatchType,
		[]byte(`{"spec":{"overrides":[{"component":"web","properties":{"text":"mine"}}]}}`), metav1.PatchOptions{})
	r.must(err)
	r.apply(app("shop", "k8s-objects", "{objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: staging-web}}]}", only))
	refused("text is unknown")

	r.apply(app("shop", "k8s-objects", "{objects: [{apiVersion: v1, kind: Secret, metadata: {name: forbidden}}]}", only))
	refused("staging is not Ready")
}

// commandsLoseNoConcurrentEdit runs the commands through a proxy that makes an edit just before their write.
func commandsLoseNoConcurrentEdit(r *rig) {
	r.apply(page("plain"), shop("one"), binding("staging", ""), binding("prod", ""))
	r.shows("shop", "plain one")
	r.apply(shop("two"))
	r.shows("staging", "plain two")
	r.eventually("staging to be Ready", func() error {
		if code, output := r.run("promote --from staging --to prod --dry-run"); code != 0 {
			return fmt.Errorf("%d: %s", code, output)
		}
		return nil
	})

	server, err := url.Parse(r.cluster.Config().Host)
	r.must(err)
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.Transport, err = rest.TransportFor(r.cluster.Config())
	r.must(err)
	edits := make(chan string, 1)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodPatch && len(edits) > 0 {
			if _, err := r.try(<-edits); err != nil {
				r.Error(err)
			}
		}
		proxy.ServeHTTP(w, req)
	}))
	defer front.Close()
	r.must(os.WriteFile(r.kubeconfig, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c,
  contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, front.URL), 0o600))

	edits <- binding("prod", r.pin("shop-v1"))
	r.trimtab("promote --from staging --to prod", 1, "changed by someone else")
	r.await("ApplicationBinding", "prod", "spec.revision", "shop-v1")
	r.trimtab("promote --from staging --to prod --dry-run", 0, "test manages the pin of prod")
	edits <- shop("theirs")
	r.trimtab("rollback shop --to v1", 1, "changed by someone else")
	r.shows("shop", "plain theirs")
	edits <- strings.Replace(shop("theirs"), "{name: shop}", "{name: shop, annotations: {harmless: note}}", 1)
	r.trimtab("rollback shop --to v1", 0, "rolled back")
	r.shows("shop", "plain one")
}

func applyAfterRollback(r *rig) {
	first := object("Application", "shop", `revisionHistoryLimit: 7, components: [
  {name: web, type: page, properties: {text: one}, traits: [{type: labels, properties: {old: "yes"}}]}, {name: old, type: page, properties: {text: old}}]`)
	r.apply(page("plain"), first)
	r.shows("shop", "plain one")
	r.apply(shop("two"))
	r.shows("shop", "plain two")
	want := r.field("Application", "shop", "spec")
	r.trimtab("rollback shop", 0, "rolled back to shop-v1")
	r.shows("shop", "plain one")
	// kubectl apply removes what this has and its file has not.
	r.await("Application", "shop", "metadata.annotations", `"revisionHistoryLimit":7`)
	r.apply(shop("two"))
	if got := r.field("Application", "shop", "spec"); got != want {
		r.Errorf("after the apply the spec is %s, want %s", got, want)
	}
}

func viewReadsNoSecret(r *rig) {
	secret := func(password string) string {
		return app("shop", "k8s-objects", "{objects: [{apiVersion: v1, kind: Secret, stringData: {password: "+password+"}}]}")
	}
	r.apply(secret("hunter2"))
	r.awaitStored("shop-v1")
	r.apply(secret("hunter3"))
	r.awaitStored("shop-v1", "shop-v2")
	for _, args := range []string{"history shop", "history shop v1", "history shop v1 -o json", "history shop v1 v2"} {
		if code, output := r.run(args); code != 0 || strings.Contains(output, "hunter") {
			r.Errorf("trimtab %s exited with %d:\n%s", args, code, output)
		}
	}
	r.trimtab("history shop v1 v2", 0, "- password: (secret 1) + password: (secret 2)")
	r.trimtab("history shop v1 --show-secrets", 0, "hunter2")
	r.await("ControllerRevision", "shop-v1", "metadata", "absent")

	for role, allowed := range map[string]bool{"view": false, "edit": true, "trimtab-view-sensitive": true} {
		r.apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, role))
		config, user := r.cluster.Config(), *r
		config.Impersonate.UserName = role
		user.client = dynamic.NewForConfigOrDie(config)
		want := map[string]bool{"Application": allowed, "ApplicationBinding": allowed, "RemoteResource": allowed, "StoredRevision": allowed}
		want["Placement"] = role != "trimtab-view-sensitive"
		r.eventually("the permissions of "+role, func() error {
			for kind, allowed := range want {
				if _, err := user.resource(kind).List(r.Context(), metav1.ListOptions{}); allowed && err != nil || !allowed && !apierrors.IsForbidden(err) {
					return fmt.Errorf("listing the kind %s gives the error %v", kind, err) //nolint:errorlint // It may be nil.
				}
			}
			return nil
		})
	}
}
