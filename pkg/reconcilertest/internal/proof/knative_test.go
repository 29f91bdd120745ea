package proof

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	corev1listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/util/retry"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap"
	secretinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/secret"
	configmapreconciler "knative.dev/pkg/client/injection/kube/reconciler/core/v1/configmap"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/reconciler"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trimtab-dev/trimtab/pkg/adapter/knative"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

// kind is the author's half of a generated Knative reconciler of ConfigMaps, which own Secrets.
type kind struct {
	client    kubernetes.Interface
	secrets   corev1listers.SecretLister
	reconcile func(context.Context, *kind, *corev1.ConfigMap) error
}

func (k *kind) ReconcileKind(ctx context.Context, c *corev1.ConfigMap) reconciler.Event {
	return k.reconcile(ctx, k, c)
}

func knativeStyle(reconcile func(context.Context, *kind, *corev1.ConfigMap) error) subject {
	return subject{definition: knative.Define("secrets", func(ctx context.Context, _ configmap.Watcher) *controller.Impl {
		secrets := secretinformer.Get(ctx)
		impl := configmapreconciler.NewImpl(ctx, &kind{kubeclient.Get(ctx), secrets.Lister(), reconcile})
		_, _ = configmapinformer.Get(ctx).Informer().AddEventHandler(controller.HandleAll(impl.Enqueue))
		_, _ = secrets.Informer().AddEventHandler(controller.HandleAll(impl.EnqueueControllerOf))
		return impl
	})}
}

func secretOf(c *corev1.ConfigMap) *corev1.Secret {
	s := secret(c.Name, c.Data["text"])
	s.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(c, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
	return s
}

// topUp counts the cached Secrets, and calls create for each of the two that is missing.
func topUp(create func(context.Context, *kind, *corev1.Secret) error) subject {
	return knativeStyle(func(ctx context.Context, k *kind, c *corev1.ConfigMap) error {
		have, err := k.secrets.Secrets(c.Namespace).List(labels.Everything())
		for n := len(have); n < 2 && err == nil; n++ {
			token := secretOf(c)
			token.Name, token.GenerateName = "", c.Name+"-"
			err = create(ctx, k, token)
		}
		return err
	})
}

// hosted has Trimtab run the controller in production, so that it reads its own writes.
func hosted(s subject) subject {
	s.options.Hosted = true
	return s
}

func createSecret(ctx context.Context, k *kind, s *corev1.Secret) error {
	_, err := k.client.CoreV1().Secrets(s.Namespace).Create(ctx, s, metav1.CreateOptions{})
	return err
}

var twoTokens = story{given: objects{configMap("pool", "token")}, want: objects{secret("", "token"), secret("", "token")}}

// Under Knative itself nothing waits for the cache to show what the last reconcile created. Fixed names need no such wait.
func TestOverCreatingUnderStockKnative(t *testing.T) {
	bug{
		story: twoTokens,
		buggy: topUp(createSecret),
		twin: knativeStyle(func(ctx context.Context, k *kind, c *corev1.ConfigMap) error {
			for _, suffix := range []string{"-0", "-1"} {
				token := secretOf(c)
				token.Name += suffix
				if _, err := k.secrets.Secrets(c.Namespace).Get(token.Name); err == nil {
					continue
				}
				if err := createSecret(ctx, k, token); err != nil {
					return err
				}
			}
			return nil
		}),
		rule: rt.SurvivesLag, schedule: "lag:Secret:0",
		says: []string{"the cache of Secret lags after the start", "here, 2 in the clean run"},
	}.prove(t)
}

// The cache does not yet show what the last run created. Given the run's context, the adapter holds the key until it
// does; context.TODO(), which client-go's move to contexts left all over, gives that up.
func TestOverCreatingFromAStaleCache(t *testing.T) {
	bug{
		story: twoTokens,
		buggy: hosted(topUp(func(_ context.Context, k *kind, s *corev1.Secret) error { return createSecret(context.TODO(), k, s) })),
		twin:  hosted(topUp(createSecret)),
		rule:  rt.SurvivesLag, schedule: "lag:Secret:0",
		says: []string{"the cache of Secret lags after the start", "here, 2 in the clean run"},
	}.prove(t)
}

// A timeout does not say that the write failed, so sending it again can make a second object.
func TestDuplicateCreateAfterATimeout(t *testing.T) {
	bug{
		story: twoTokens,
		buggy: hosted(topUp(func(ctx context.Context, k *kind, s *corev1.Secret) error {
			return retry.OnError(retry.DefaultRetry, apierrors.IsTimeout, func() error { return createSecret(ctx, k, s) })
		})),
		twin: hosted(topUp(createSecret)),
		rule: rt.SurvivesTimeouts, schedule: "timeout:create:Secret:default/pool-*:1",
		says: []string{`a write commits but reports a timeout: "create Secret default/pool-*"`, "3 here, 2 in the clean run"},
	}.prove(t)
}

// The lister's object is changed without a DeepCopy.
func TestMutatedCacheObject(t *testing.T) {
	mirrors := func(buggy bool) subject {
		return knativeStyle(func(ctx context.Context, k *kind, c *corev1.ConfigMap) error {
			live, err := k.secrets.Secrets(c.Namespace).Get(c.Name)
			if apierrors.IsNotFound(err) {
				return createSecret(ctx, k, secretOf(c))
			}
			if err != nil || string(live.Data["text"]) == c.Data["text"] {
				return err
			}
			if !buggy {
				live = live.DeepCopy()
			}
			live.Data = secretOf(c).Data
			_, err = k.client.CoreV1().Secrets(c.Namespace).Update(ctx, live, metav1.UpdateOptions{})
			return err
		})
	}
	bug{
		story: story{given: objects{configMap("db", "old")}, steps: []step{{apply: configMap("db", "new")}}, want: objects{secret("db", "new")}},
		buggy: mirrors(true), twin: mirrors(false),
		rule: rt.CachesUntouched,
		says: []string{"the cached Secret default/db was changed in place"},
	}.prove(t)
}

// A janitor deletes by name what its cache says has expired, and by then the name belongs to a new object.
func TestDeletingARecreatedObject(t *testing.T) {
	janitor := func(buggy bool) subject {
		return knativeStyle(func(_ context.Context, k *kind, c *corev1.ConfigMap) error {
			if c.Data["text"] != "expired" {
				return nil
			}
			var options metav1.DeleteOptions
			if !buggy {
				options.Preconditions = &metav1.Preconditions{UID: &c.UID, ResourceVersion: &c.ResourceVersion}
			}
			err := k.client.CoreV1().ConfigMaps(c.Namespace).Delete(context.TODO(), c.Name, options)
			if apierrors.IsNotFound(err) {
				return nil
			}
			return err
		})
	}
	bug{
		story: story{given: objects{configMap("lock", "expired")}, steps: []step{{apply: configMap("lock", "held")}}, want: objects{configMap("lock", "held")}},
		buggy: janitor(true), twin: janitor(false),
		rule: rt.SurvivesLag, schedule: "lag:ConfigMap:0:1",
		says: []string{"the cache of ConfigMap lags after the start, and still does at step 1", "ConfigMap default/lock is missing"},
	}.prove(t)
}

// The Secret is read from the server and its source from the cache, so on a stale view the old text looks like a change.
func TestReplacingAChildFromAStaleSpec(t *testing.T) {
	replaces := func(buggy bool) subject {
		return knativeStyle(func(ctx context.Context, k *kind, c *corev1.ConfigMap) (err error) {
			if !buggy {
				if c, err = k.client.CoreV1().ConfigMaps(c.Namespace).Get(ctx, c.Name, metav1.GetOptions{}); err != nil {
					return client.IgnoreNotFound(err)
				}
			}
			secrets := k.client.CoreV1().Secrets(c.Namespace)
			live, err := secrets.Get(ctx, c.Name, metav1.GetOptions{})
			if err == nil && string(live.Data["text"]) == c.Data["text"] {
				return nil
			}
			if err == nil {
				err = secrets.Delete(ctx, c.Name, metav1.DeleteOptions{})
			}
			if client.IgnoreNotFound(err) != nil {
				return err
			}
			return createSecret(ctx, k, secretOf(c))
		})
	}
	bug{
		story: story{given: objects{configMap("db", "old")}, steps: []step{{apply: configMap("db", "new")}}, want: objects{secret("db", "new")}},
		buggy: replaces(true), twin: replaces(false),
		rule: rt.SurvivesStaleStart, schedule: "stale:1:before:1",
		says: []string{"as of just before step 1", "the stale view made the controllers delete Secret default/db"},
	}.prove(t)
}
