package conversion

import (
	"context"
	"fmt"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"knative.dev/pkg/apiextensions/storageversion"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/logging"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const (
	// settleTime is how long API servers get to notice a CRD's new storage version, as they do to notice a new CRD. One
	// that had not would leave an object in the old version, and report success.
	settleTime     = 5 * time.Second
	migrateTimeout = 6 * time.Hour
)

// Migrate names a controller that keeps every object of a CRD, such as "databases.example.com", in the storage version.
// When the CRD's status.storedVersions lists another, it rewrites each object with Knative's migrator, and then drops
// the others from that list. If the versions' schemas differ, it waits until the CRD has a conversion webhook.
//
// It needs get, list and watch on the CRD, patch on its status, and list and patch on its objects.
func Migrate(name, crd string) controller.Definition {
	return controller.Define(name, func(ctx context.Context) (*controller.Controller, error) {
		if schema.ParseGroupResource(crd).Group == "" {
			return nil, fmt.Errorf("%q is not the name of a CRD, which is PLURAL.GROUP", crd)
		}
		objects, err := dynamic.NewForConfig(injection.GetConfig(ctx))
		if err != nil {
			return nil, err
		}
		crds, err := clientset.NewForConfig(injection.GetConfig(ctx))
		if err != nil {
			return nil, err
		}
		informer := watch.Unstructured(ctx, apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"), watch.Fields("metadata.name="+crd))
		return controller.New(ctx, informer, &migration{migrator: storageversion.NewMigrator(objects, crds)},
			controller.Foreign(), controller.Timeout(migrateTimeout))
	})
}

// migration reconciles a single key, so it needs no lock.
type migration struct {
	migrator *storageversion.Migrator
	seen     crdGeneration
	since    time.Time
}

type crdGeneration struct {
	uid        types.UID
	generation int64
}

func (m *migration) Reconcile(ctx context.Context, obj *unstructured.Unstructured) error {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &crd); err != nil {
		return err
	}
	if len(crd.Status.StoredVersions) < 2 {
		return nil
	}
	log := logging.FromContext(ctx).With("storedVersions", crd.Status.StoredVersions)
	if losesFields(&crd) {
		log.Warn("Waiting for the CRD's conversion webhook before migrating, since its versions have different schemas")
		return nil
	}
	if current := (crdGeneration{crd.UID, crd.Generation}); m.seen != current {
		m.seen, m.since = current, time.Now()
	}
	if wait := settleTime - time.Since(m.since); wait > 0 {
		return reconciler.RequeueAfter(wait)
	}
	if err := m.migrator.Migrate(ctx, schema.ParseGroupResource(crd.Name)); err != nil {
		return err
	}
	log.Info("Migrated every object to the storage version")
	return nil
}

// losesFields reports whether rewriting an object could prune it, for lack of a conversion.
func losesFields(crd *apiextensionsv1.CustomResourceDefinition) bool {
	if crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter {
		return false
	}
	return slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return !equality.Semantic.DeepEqual(v.Schema, crd.Spec.Versions[0].Schema)
	})
}
