package cli

import (
	"fmt"
	"testing"
)

func TestReleaseSaysWhatItDid(t *testing.T) {
	t.Parallel()
	c := newTenancy(t)
	c.want(outcome{Stderr: "No app.k8s.io Applications in namespace NS.\n"}, "release")
	app := c.app("app.k8s.io", "shop", "spec: {addOwnerRef: true}")
	c.apply(fmt.Sprintf(`apiVersion: v1
kind: ConfigMap
metadata: {name: member, ownerReferences: [{apiVersion: app.k8s.io/v1beta1, kind: Application, name: shop, uid: %s}]}`, app.GetUID()))
	const safe = "Safe to delete: no object refers to these Applications.\n"
	c.want(outcome{0, "Application NS/shop\n  would turn addOwnerRef off\n  would release ConfigMap NS/member\n", "Dry run: nothing was changed.\n"},
		"release", "shop", "--dry-run")
	c.want(outcome{0, "Application NS/shop\n  turned addOwnerRef off\n  released ConfigMap NS/member\n",
		"warning: no controller confirmed the change; if one is running, run this again before deleting\n" + safe},
		"release", "app/shop", "--controller-timeout=0")
	c.want(outcome{0, "Application NS/shop\n  unchanged\n", safe}, "release", "--controller-timeout=0")
	c.mentions(c.run("release", "--dry-run", "-o", "json"), 0, `"released": []`)
	c.mentions(c.run("release", "other"), 2, `no app.k8s.io Application "other" in namespace NS`)
	c.mentions(c.run("release", "trimtab.dev/shop"), 2, "never owns")
	c.mentions(c.run("release", ""), 2, "not a valid Application name")

	c.restrict(`[{apiGroups: [app.k8s.io], resources: [applications], verbs: [get, list, patch]}]`, "release", "--dry-run")
	c.mentions(c.run("release", "--controller-timeout=0"), 1, "forbidden to list across the cluster", "configmaps", "the release is incomplete")
}
