package podmeta_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func ownedBy(owner, pod *corev1.Pod) *corev1.Pod {
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("Pod"))}
	return pod
}

// deploy returns the pods of a new Deployment once both are available. Its selector forbids the labels in absent.
func (r *rig) deploy(name string, labels, annotations keys, absent ...string) []corev1.Pod {
	r.Helper()
	labels["app"] = name
	selector := &metav1.LabelSelector{MatchLabels: keys{"app": name}}
	for _, key := range absent {
		selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpDoesNotExist})
	}
	template := newPod("", labels, annotations)
	deployments := r.client.AppsV1().Deployments(r.namespace)
	must(deployments.Create(r.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(2)), Selector: selector, Template: corev1.PodTemplateSpec{ObjectMeta: template.ObjectMeta, Spec: template.Spec},
		},
	}, metav1.CreateOptions{}))(r.T)
	clustertest.Eventually(r.T, "Deployment "+name, func() error {
		if d := must(deployments.Get(r.Context(), name, metav1.GetOptions{}))(r.T); d.Status.AvailableReplicas != 2 {
			return fmt.Errorf("its status is %+v", d.Status)
		}
		return nil
	})
	return r.podsOf(name)
}

func (r *rig) podsOf(deployment string) []corev1.Pod {
	r.Helper()
	pods := must(r.client.CoreV1().Pods(r.namespace).List(r.Context(), metav1.ListOptions{LabelSelector: "app=" + deployment}))(r.T).Items
	r.same("the number of pods of "+deployment, 2, len(pods))
	for i := range pods {
		delete(pods[i].Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		r.same("the number of owners of "+pods[i].Name, 1, len(pods[i].OwnerReferences))
	}
	return pods
}

func TestDeploymentPodsKeepTheirSelector(t *testing.T) {
	r := install(t)
	r.setPolicy(keys{"mode": "enforce"})
	webhook := r.webhook()

	generated := "yunikorn-" + r.namespace + "-autogen"
	for _, pod := range r.deploy("web", keys{}, nil) {
		r.has(&pod, keys{"app": "web", "applicationId": generated, "queue": "root.default"},
			keys{appID: generated, queue: "root.default", stateAware: "true"})
	}
	for _, pod := range r.deploy("picky", keys{}, keys{appID: "shop", queue: "root.shop"}, "queue") {
		r.has(&pod, keys{"app": "picky", "applicationId": "shop"}, keys{appID: "shop", queue: "root.shop"})
	}
	r.same("withheld labels", 2.0, webhook.metric("trimtab_podmeta_withheld_total", `reason="LeavesSelector"`))
	r.same("requests for the two ReplicaSets", 2.0, webhook.metric("trimtab_api_requests_total", `"podmeta-admission"`, `verb="get"`))
}

func TestSparkPodsAndPlaceholders(t *testing.T) {
	r := install(t)
	r.setPolicy(keys{"mode": "enforce", "warnLegacyLabels": "true"})
	webhook := r.webhook()

	driver := r.create(newPod("driver", keys{"spark-app-selector": "spark-1"}, keys{queue: "root.users.kim@lab"}))
	r.has(driver, keys{"spark-app-selector": "spark-1", "applicationId": "spark-1"}, keys{appID: "spark-1", queue: "root.users.kim@lab"})
	r.same("warnings about the legacy label", 1, len(r.warnings.with("legacy label spark-app-selector")))

	executor := ownedBy(driver, newPod("", keys{"spark-app-selector": "spark-1", "queue": "root.etl"}, nil))
	executor.GenerateName = "executor-"
	wantLabels := keys{"spark-app-selector": "spark-1", "applicationId": "spark-1", "queue": "root.etl"}
	dry := must(r.client.CoreV1().Pods(r.namespace).Create(t.Context(), executor, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))(t)
	r.has(dry, wantLabels, keys{appID: "spark-1", queue: "root.etl"})
	r.has(r.create(executor), wantLabels, keys{appID: "spark-1", queue: "root.etl"})
	r.same("legacy IDs, without the dry run's", 2.0, webhook.metric("trimtab_podmeta_legacy_labels_total", `label="spark-app-selector"`))

	r.has(r.create(ownedBy(driver, newPod("placeholder", keys{"placeholder": "true"}, nil))),
		keys{"placeholder": "true", "applicationId": "spark-1"}, keys{appID: "spark-1", queue: "root.users.kim@lab"})
	gone := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "gone", UID: "gone"}}
	r.has(r.create(ownedBy(gone, newPod("orphan", keys{"placeholder": "true"}, nil))), keys{"placeholder": "true"}, nil)
}

func TestUniqueIDsInNamespacesChosenBySelector(t *testing.T) {
	r := install(t)
	r.setPolicy(keys{"mode": "enforce", "uniqueIDs": "true", "includeNamespaces": "*", "includeNamespaceSelector": "team=ml"})
	inside := func() string {
		return r.newNamespace(metav1.ObjectMeta{GenerateName: "ml-", Labels: keys{"team": "ml"}})
	}
	outside := r.namespace
	r.namespace = inside()
	r.webhook()
	r.namespace = outside
	r.has(r.create(newPod("outside", nil, nil)), nil, nil)

	r.namespace = inside() // It may be too new for the webhook's cache.
	a, b := r.create(newPod("a", nil, nil)).Annotations[appID], r.create(newPod("b", nil, nil)).Annotations[appID]
	if prefix := "yunikorn-" + r.namespace; a == b || !strings.HasPrefix(a, prefix) || !strings.HasPrefix(b, prefix) {
		t.Errorf("got the IDs %q and %q, want two that differ and start with %s", a, b, prefix)
	}
}
