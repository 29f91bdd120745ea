package target_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	tt "github.com/trimtab-dev/trimtab/internal/app/targets/targettest"
	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/target"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

var (
	east      = tt.Target("east")
	user      = tt.Object("RemoteResource", tt.Delivered("note", "east"), "spec: {manifest: {}}")
	isReady   = rt.Has(tt.Reports("Target", "east", "True", "", ""))
	elsewhere = tt.Secret("east", rt.Kubeconfig("west"))
)

func not(reason string) runtime.Object { return tt.Reports("Target", "east", "False", reason, "") }

func at(server string) runtime.Object {
	return tt.Object("Target", "east", `status: {server: "https://`+server+`.clusters.invalid"}`)
}

func edited(old, with string) runtime.Object {
	return tt.Secret("east", bytes.Replace(rt.Kubeconfig("east"), []byte(old), []byte(with), 1))
}

func TestTargetSurvivesFaults(t *testing.T) {
	t.Parallel()
	rt.Table{{
		Name:  "waits for its Secret, then answers",
		Given: rt.Objects{east},
		Steps: rt.Steps{rt.Has(not("SecretMissing")), rt.Apply(tt.Secret("east", rt.Kubeconfig("east"))), isReady},
		Want:  rt.Objects{at("east")},
	}, {
		Name:  "is held by a delivery until that has gone",
		Given: append(tt.Clusters("east"), user),
		Steps: rt.Steps{rt.Delete(east), rt.Has(tt.Reports("Target", "east", "True", "InUse", "")), rt.Delete(user), rt.Absent(east)},
	}}.With(tt.Options(true)).Run(t, target.Controller)
}

func TestTarget(t *testing.T) {
	t.Parallel()
	named := &v1alpha1.Target{}
	named.Name, named.Namespace = "east", "default"
	accept := rt.Do("accept the cluster that the message names", func(ctx context.Context, c *rt.Cluster) error { return acceptCluster(ctx, c, named) })
	rt.Table{{
		Name:  "writes and logs nothing while nothing changes, a restart included",
		Given: tt.Clusters("east"),
		Steps: rt.Steps{isReady, rt.Advance(10 * time.Minute), rt.Writes(), rt.Logged("").Times(0), rt.Restart(), rt.Writes()},
	}, {
		Name:  "an outage comes and goes, and is written once",
		Given: tt.Clusters("east"),
		Steps: rt.Steps{
			tt.Outage("east"), rt.Advance(11 * time.Second), rt.Has(not("Unreachable"), at("east")),
			rt.Advance(10 * time.Minute), rt.Writes(), rt.Logged("").Times(0),
			rt.Heal(), rt.Advance(11 * time.Second), isReady,
		},
	}, {
		Name:  "one failed probe is not an outage",
		Given: tt.Clusters("east"),
		Steps: rt.Steps{rt.Fail(rt.Request{Cluster: "east"}), rt.Advance(time.Minute), rt.Writes(), isReady},
	}, {
		Name:    "credentials that may not read namespaces are good enough",
		Given:   tt.Clusters("east"),
		Failing: []rt.Request{{Cluster: "east", Kind: "Namespace", Times: rt.Forever, Err: apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))}},
		Steps: rt.Steps{
			isReady, rt.Has(tt.Object("Target", "east", "status: {clusterID: null}")),
			rt.Apply(user), rt.Apply(elsewhere), rt.Has(not("ClusterChanged")),
		},
	}, {
		Name:  "new credentials for the same cluster change nothing",
		Given: append(tt.Clusters("east"), user),
		Steps: rt.Steps{rt.Apply(edited("token: none", "token: next")), rt.Writes(), isReady},
	}, {
		Name:  "with no deliveries it follows its kubeconfig to another cluster",
		Given: tt.Clusters("east"),
		Steps: rt.Steps{rt.Apply(elsewhere), isReady, rt.Has(at("west"))},
	}, {
		Name:  "with deliveries it must be told to",
		Given: append(tt.Clusters("east"), user),
		Steps: rt.Steps{
			rt.Apply(elsewhere), rt.Has(not("ClusterChanged"), at("east")), rt.Restart(), rt.Has(not("ClusterChanged")),
			accept, isReady, rt.Has(at("west")),
		},
	}, {
		Name:  "deletion can leave the deliveries behind",
		Given: append(tt.Clusters("east"), tt.Object("ApplicationBinding", tt.Delivered("prod", "east"), "spec: {application: shop}")),
		Steps: rt.Steps{
			rt.Delete(east), rt.Event("deletion waits for the deliveries of ApplicationBinding prod"),
			rt.Change(named, func(t *v1alpha1.Target) { t.Annotations = map[string]string{"trimtab.dev/orphan": "all"} }), rt.Absent(east),
		},
	}, {
		Name:  "deliveries to other Targets do not hold it",
		Given: append(tt.Clusters("east"), tt.Object("RemoteResource", tt.Delivered("note", "west"), "spec: {manifest: {}}")),
		Steps: rt.Steps{rt.Delete(east), rt.Absent(east)},
	}, {
		Name:  "the operator's list of hosts takes effect at once",
		Given: tt.Clusters("east"),
		Steps: rt.Steps{
			rt.Apply(rt.Setting(settings.Name, map[string]string{"target-hosts": "west.*"})), rt.Has(not("HostNotAllowed")),
			rt.Apply(rt.Setting(settings.Name, map[string]string{"target-hosts": "east.*"})), isReady,
		},
	}, {
		Name:  "kubeconfigs that are refused",
		Given: tt.Clusters("east"),
		Steps: rt.Steps{
			rt.Apply(edited("token: none", "exec: {command: none}")), rt.Has(tt.Reports("Target", "east", "False", `KubeconfigRefused, message: "Secret east: `+
				`the kubeconfig's exec is refused: it would run a command in the controller; use a token or client-certificate-data"`, "")),
			rt.Apply(tt.Object("Target", "east", "spec: {kubeconfigSecretRef: {name: east, key: other}}")), rt.Has(not("KeyMissing")),
		},
	}, {
		Name:  "the name local is taken",
		Given: tt.Clusters("local"),
		Want:  rt.Objects{tt.Reports("Target", "local", "False", "NameReserved", "")},
	}}.With(tt.Options(false)).Run(t, target.Controller)
}

func acceptCluster(ctx context.Context, c *rt.Cluster, named *v1alpha1.Target) error {
	live, err := rt.Get(ctx, c, named)
	if err != nil {
		return err
	}
	_, id, _ := strings.Cut(live.Status.Conditions[0].Message, v1alpha1.AcceptClusterAnnotation+"=")
	live.Annotations = map[string]string{v1alpha1.AcceptClusterAnnotation: id}
	client, err := versioned.NewForConfig(c.Config())
	if err == nil {
		_, err = client.TrimtabV1alpha1().Targets(live.Namespace).Update(ctx, live, metav1.UpdateOptions{})
	}
	return err
}
