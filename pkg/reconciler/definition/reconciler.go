package definition

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/internal/app/definition"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/charts"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const (
	reasonChartPending     = "ChartPending"
	reasonChartUnavailable = "ChartUnavailable"
	reasonVersionTaken     = "VersionTaken"
	reasonInUse            = "InUse"
)

type keeper[T definition.Object] struct {
	kind     render.Kind
	status   func(T) *v1alpha1.DefinitionStatus
	renderer render.Renderer
	charts   *charts.Fetcher
	versions revision.Versions
	users    *definition.Users
}

// Reconcile stores the spec as a version, says whether it compiles, and trims the older versions.
func (k *keeper[T]) Reconcile(ctx context.Context, d T) error {
	caveat, err := k.record(ctx, d)
	if err != nil {
		return err
	}
	return errors.Join(k.compile(ctx, d, caveat), k.trim(ctx, d))
}

// Finalize waits for the last user to leave, and then deletes the versions.
func (k *keeper[T]) Finalize(ctx context.Context, d T) error {
	// The key is queued again as soon as a cached user leaves. One that only the server knows may go before it is ever cached.
	wait := time.Hour
	users, err := k.users.Cached(ctx, d)
	if err == nil && len(users) == 0 {
		wait = 5 * time.Second
		users, err = k.users.Live(ctx, d)
	}
	if err != nil {
		return err
	}
	held := len(users) > 0
	if held && d.GetNamespace() == watch.SystemNamespace(ctx) {
		// Users in other namespaces would hold this one for ever.
		going, err := namespaceGoing(ctx, d.GetNamespace())
		if err != nil {
			return err
		}
		held = !going
	}
	if !held {
		return errors.Join(k.trimCharts(ctx, d, nil), k.versions.Drop(ctx, k.kind, d))
	}
	k.status(d).Manage().MarkFalse(apis.ConditionReady, reasonInUse,
		"it keeps working, and will be deleted once it is no longer used by %s", definition.Describe(users, d.GetNamespace()))
	if _, err := k.record(ctx, d); err != nil {
		return err
	}
	return errors.Join(k.trim(ctx, d), reconciler.RequeueAfter(wait))
}

func namespaceGoing(ctx context.Context, name string) (bool, error) {
	informer := watch.Metadata(ctx, corev1.SchemeGroupVersion.WithKind("Namespace"), watch.Fields("metadata.name="+name))
	namespace, err := watch.For(ctx, informer).Get(ctx, "", name)
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	return err == nil && namespace.DeletionTimestamp != nil, err
}

// record also says why spec.version does not pin this spec, if it does not.
func (k *keeper[T]) record(ctx context.Context, d T) (caveat string, err error) {
	status, version := k.status(d), revision.VersionOf(d)
	number, reuse, err := k.versions.Record(ctx, d, version, revision.Ordinal(status.LatestVersion))
	if fault, ok := errors.AsType[*revision.Error](err); ok && fault.Reason == revision.NamespaceTerminating {
		// The versions have gone with the namespace, and the definition is next.
		return "", nil
	}
	if err != nil {
		return "", err
	}
	status.LatestVersion, status.LatestPin = revision.Pin(number), version.PinAt(number)
	if reuse != nil {
		caveat = reuse.Describe(version)
	}
	return cmp.Or(caveat, version.Ambiguity()), nil
}

func (k *keeper[T]) compile(ctx context.Context, d T, caveat string) error {
	status, source := k.status(d), revision.VersionOf(d).Definition
	ready := status.Manage()
	chart, unfetched := k.charts.Get(ctx, source)
	err := unfetched
	if err == nil {
		err = k.renderer.Compile(ctx, source, chart)
	}
	if caveat != "" {
		reconciler.Warningf(ctx, reasonVersionTaken, "%s", caveat)
	}
	switch fault, faulty := errors.AsType[*render.Error](err); {
	case faulty:
		ready.MarkFalse(apis.ConditionReady, string(fault.Reason), "%s", fault.Message)
	case errors.Is(err, charts.ErrPending):
		// Every restart fetches the chart again, which is no news.
		if ready.GetTopLevelCondition().IsUnknown() {
			ready.MarkUnknown(apis.ConditionReady, reasonChartPending, "%v", err)
		}
	case unfetched != nil:
		ready.MarkUnknown(apis.ConditionReady, reasonChartUnavailable, "%v", err)
		return err
	case err != nil:
		return err
	case caveat != "":
		ready.MarkTrueWithReason(apis.ConditionReady, reasonVersionTaken, "%s", caveat)
	default:
		ready.MarkTrue(apis.ConditionReady)
	}
	if err == nil && chart != nil {
		return k.trimCharts(ctx, d, chart)
	}
	return nil
}

func (k *keeper[T]) trimCharts(ctx context.Context, d T, current []byte) error {
	if k.kind != render.ComponentKind {
		return nil
	}
	return k.charts.Trim(ctx, d, current, func(digest string) ([]*metav1.PartialObjectMetadata, error) {
		return k.versions.WithChart(ctx, d.GetNamespace(), digest)
	})
}

// trim keeps the present version, the one that has the present spec.version, and all that are pinned.
func (k *keeper[T]) trim(ctx context.Context, d T) error {
	pinsOf := func(users []definition.User, err error) ([]string, error) {
		var pins []string
		for _, user := range users {
			if user.Pin != "" {
				pins = append(pins, user.Pin)
			}
		}
		return pins, err
	}
	return k.versions.Trim(ctx, k.kind, d,
		func() ([]string, error) {
			return []string{k.status(d).LatestVersion, revision.VersionOf(d).Pin()}, nil
		},
		func() ([]string, error) { return pinsOf(k.users.Cached(ctx, d)) },
		func() ([]string, error) { return pinsOf(k.users.Live(ctx, d)) })
}
