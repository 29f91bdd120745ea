package applications

import (
	"strings"
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func TestReadinessFollowsRealWorkloads(t *testing.T) {
	r := newRig(t, clustertest.Start(t, localcluster.Options{}))
	p, ns := r.start(), r.namespace()
	app := r.create(ns, trimtabApp, "shop", "")
	r.await(app, "0/0", "Ready=False/NoMembers")

	// The ReplicaSet and the Pod carry the label too.
	web, settings := r.create(ns, deployment, "web"), r.create(ns, configMap, "settings")
	r.await(app, "2/2", "Ready=True")

	r.patch(web, `{spec: {template: {metadata: {annotations: {`+localcluster.FailAnnotation+`: "true"}}}}}`)
	r.wantMessage(r.await(app, "1/2", "Ready=False/MembersNotReady"), "Ready", "Deployment "+ns+"/web")

	r.patch(web, `{spec: {template: {metadata: {annotations: null}}}}`)
	r.await(app, "2/2", "Ready=True")

	r.delete(app)
	if got := r.get(settings); got.GetResourceVersion() != settings.GetResourceVersion() {
		t.Errorf("a member was written to: %v", got)
	}
	for _, request := range p.sent() {
		if !strings.HasPrefix(request, "GET ") && !strings.HasSuffix(request, "/applications/shop/status") {
			t.Errorf("unexpected write: %s", request)
		}
	}
}
