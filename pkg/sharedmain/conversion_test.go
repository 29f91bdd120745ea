package sharedmain_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/conversion"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit/processtest"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

type (
	diskV1 = testkit.DiskV1
	diskV2 = testkit.DiskV2
)

var diskVersions = conversion.Define("disk-versions", conversion.Between(
	func(from *diskV1, to *diskV2) error { to.Size = from.GiB; return nil },
	func(from *diskV2, to *diskV1) error { to.GiB = from.Size; return nil }))

func TestStorageMovesToANewVersion(t *testing.T) {
	rig := newRig(t)
	apply := func(manifest string) {
		t.Helper()
		if err := rig.Cluster.Apply(t.Context(), []byte(manifest)); err != nil {
			t.Fatal(err)
		}
	}
	storedVersions := func() string {
		crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
		crd := testkit.Must(rig.Dynamic.Resource(crds).Get(t.Context(), "disks.example.com", metav1.GetOptions{}))(t)
		versions, _, _ := unstructured.NestedStringSlice(crd.Object, "status", "storedVersions")
		return strings.Join(versions, " ")
	}
	storingV2 := strings.NewReplacer("storage: true", "storage: false", "storage: false", "storage: true").Replace(testkit.DiskCRD)
	apply(testkit.DiskCRD)
	apply("apiVersion: example.com/v1\nkind: Disk\nmetadata: {name: a, namespace: " + rig.Namespace + "}\ngib: 3")
	apply(storingV2)

	// With no conversion, a rewrite would prune the size.
	rig.Start(conversion.Migrate("disk-storage", "disks.example.com"))
	rig.Eventually("the migration to wait", func() bool { return rig.Logs.FilterMessageSnippet("Waiting for the CRD's conversion").Len() > 0 })
	if got := storedVersions(); got != "v1 v2" {
		t.Fatalf("the stored versions are %s", got)
	}

	// No Service leads anywhere here, as none does to a pod that is not ready. So the cache cannot fill, and the process
	// has to be ready without it.
	deployed := processtest.RunWith(t, rig.Cluster.Config(), rig.Namespace, []string{"--webhook-service=absent"}, diskVersions)
	deployed.AwaitProbe(t, "/readyz", "^200")
	deployed.Stop()
	deployed = processtest.RunWith(t, rig.Cluster.Config(), rig.Namespace, []string{"--webhook-service=absent"}, diskVersions,
		controller.Define("disks", func(ctx context.Context) (*controller.Controller, error) {
			return controller.New(ctx, watch.Typed[*diskV2](ctx), reconciler.Func[*diskV2](func(context.Context, *diskV2) error { return nil }))
		}))
	deployed.AwaitProbe(t, "/readyz", "^200 disk-versions: ok\ndisks: .*(first list|conversion webhook)")
	deployed.Stop()

	converter := processtest.Run(t, rig.Cluster.Config(), rig.Namespace, diskVersions)
	rig.Eventually("the migration", func() bool { return storedVersions() == "v2" })

	// The object is whole once the old version and the conversion have gone.
	converter.Stop()
	before, rest, _ := strings.Cut(storingV2, "  - name: v1")
	_, v2, _ := strings.Cut(rest, "  - name: v2")
	apply(before + "  - name: v2" + v2)
	clustertest.Eventually(t, "the object in v2", func() error {
		disk, err := rig.Dynamic.Resource(testkit.Disks.WithVersion("v2").GroupVersion().WithResource("disks")).Namespace(rig.Namespace).Get(t.Context(), "a", metav1.GetOptions{})
		if err == nil && disk.Object["size"] != int64(3) {
			return fmt.Errorf("it is %v", disk.Object)
		}
		return err
	})
}
