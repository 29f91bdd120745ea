package applications

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

// specimen is how to make a member of a kind, and what is known of it without asking the controller's code.
type specimen struct {
	apiVersion, body string
	cluster, unready bool
}

const (
	rbacV1   = "rbac.authorization.k8s.io/v1"
	workload = `spec: {selector: {matchLabels: {app: shop}}, template: ` + podTemplate + `}`
	binding  = `roleRef: {kind: ClusterRole, name: absent}`
)

// specimens is keyed by kind. The cluster has CRDs for the last two only, so other custom kinds stay unresolved.
var specimens = map[string]specimen{
	"ConfigMap":             {apiVersion: "v1"},
	"Secret":                {apiVersion: "v1"},
	"ServiceAccount":        {apiVersion: "v1"},
	"Namespace":             {apiVersion: "v1", cluster: true},
	"Service":               {apiVersion: "v1", body: `spec: {clusterIP: None}`},
	"Pod":                   {apiVersion: "v1", body: `spec: {containers: [{name: c, image: nginx}]}`, unready: true},
	"PersistentVolumeClaim": {apiVersion: "v1", body: `spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`, unready: true},
	"Deployment":            {apiVersion: "apps/v1", body: workload},
	"StatefulSet":           {apiVersion: "apps/v1", body: workload, unready: true},
	"DaemonSet":             {apiVersion: "apps/v1", body: workload, unready: true},
	"Job":                   {apiVersion: "batch/v1", body: `spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: nginx}]}}}`, unready: true},
	"Role":                  {apiVersion: rbacV1},
	"RoleBinding":           {apiVersion: rbacV1, body: binding},
	"ClusterRole":           {apiVersion: rbacV1, cluster: true},
	"ClusterRoleBinding":    {apiVersion: rbacV1, body: binding, cluster: true},
	"CSIDriver":             {apiVersion: "storage.k8s.io/v1", body: `spec: {}`, cluster: true},
	"Application":           {apiVersion: "app.k8s.io/v1beta1", unready: true},
	"VirtualService":        {apiVersion: "networking.istio.io/v1"},
	"TFJob":                 {apiVersion: "kubeflow.org/v1"},
}

// oldGroup is the group that kubernetes-sigs/application took an entry's to mean.
func oldGroup(written string) string {
	return regexp.MustCompile(`^[vV][0-9].*|/.*`).ReplaceAllString(written, "")
}

// sample is one file of the corpus at work.
type sample struct {
	file     string
	app      object
	selector labels.Set
	// kinds says of each kind that has a specimen whether the old controller adopted it.
	kinds      map[string]bool
	unresolved []string
	// adopted and spared are the generated objects.
	adopted, spared []object
}

// apply returns nil for a file that the server refuses.
func (r *rig) apply(file, ns string) *sample {
	data, err := os.ReadFile(file)
	r.must(err)
	s := &sample{file: filepath.Base(file), app: &unstructured.Unstructured{}, kinds: map[string]bool{}}
	r.must(yaml.Unmarshal(data, s.app))
	s.app.SetNamespace(ns)
	s.app, err = r.client(s.app).Create(r.Context(), s.app, metav1.CreateOptions{})
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		r.Logf("%s is refused: %.120s", s.file, err)
		return nil
	}
	r.must(err)
	if s.selector, _, _ = unstructured.NestedStringMap(s.app.Object, "spec", "selector", "matchLabels"); len(validation.ValidateLabels(s.selector, nil)) > 0 {
		s.selector = nil
	}
	adopts, _, _ := unstructured.NestedBool(s.app.Object, "spec", "addOwnerRef")
	entries, _, _ := unstructured.NestedSlice(s.app.Object, "spec", "componentKinds")
	for _, item := range entries {
		group, kind := item.(map[string]any)["group"].(string), item.(map[string]any)["kind"].(string)
		if known, ok := specimens[kind]; ok {
			s.kinds[kind] = s.kinds[kind] || adopts && !known.cluster && oldGroup(group) == oldGroup(known.apiVersion)
		} else {
			s.unresolved = append(s.unresolved, kind)
		}
	}
	return s
}

// populate makes a member of each kind, and two objects that are not members: by label and by kind.
func (r *rig) populate(s *sample) {
	ns := s.app.GetNamespace()
	for _, kind := range slices.Sorted(maps.Keys(s.kinds)) {
		obj := r.parse(ns, `{apiVersion: %s, kind: %s, metadata: {name: member-%s}, %s}`, specimens[kind].apiVersion, kind, ns, specimens[kind].body)
		if obj.SetLabels(s.selector); specimens[kind].cluster {
			obj.SetNamespace("")
		}
		if obj = r.store(obj); kind == "Deployment" {
			r.patch(obj, rolledOut, "status")
		}
		if s.kinds[kind] && len(s.selector) > 0 {
			s.adopted = append(s.adopted, obj)
		} else {
			s.spared = append(s.spared, obj)
		}
	}
	unlisted := r.parse(ns, `{apiVersion: v1, kind: LimitRange, metadata: {name: unlisted}, spec: {limits: []}}`)
	unlisted.SetLabels(s.selector)
	s.spared = append(s.spared, r.store(unlisted), r.create(ns, configMap, "unselected"))
}

// count takes in the cluster-scoped members of every sample, since several may have the same selector.
func (s *sample) count(all []*sample) string {
	ready, total := 0, 0
	for _, other := range all {
		for _, obj := range slices.Concat(other.adopted, other.spared) {
			_, listed := s.kinds[obj.GetKind()]
			if listed && len(s.selector) > 0 && (other == s || obj.GetNamespace() == "") && s.selector.AsSelector().Matches(labels.Set(obj.GetLabels())) {
				if total++; !specimens[obj.GetKind()].unready {
					ready++
				}
			}
		}
	}
	return fmt.Sprintf("%d/%d", ready, total)
}

func TestCorpusGetsTheRightCountsAndOwners(t *testing.T) {
	if os.Getenv("TRIMTAB_CORPUS") == "" {
		t.Skip("set TRIMTAB_CORPUS to the folder that holds sig-apps/")
	}
	files, err := filepath.Glob(filepath.Join(os.Getenv("TRIMTAB_CORPUS"), "sig-apps", "*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no files in the corpus: %v", err)
	}
	r := newRig(t, clustertest.Start(t, localcluster.Options{NoWorkloads: true}))
	r.create("", crd, "networking.istio.io", "VirtualService", "virtualservices")
	r.create("", crd, "kubeflow.org", "TFJob", "tfjobs")
	r.grant("", `{kind: Group, name: "system:serviceaccounts"}`, `{apiGroups: ["*"], resources: ["*"], verbs: [list, delete]}`)
	var samples []*sample
	for _, file := range files {
		if s := r.apply(file, r.namespace()); s != nil {
			r.populate(s)
			samples = append(samples, s)
		}
	}
	p := r.start()

	adopted, spared := 0, 0
	for _, s := range samples {
		count := s.count(samples)
		live := r.await(s.app, count)
		ready, total, _ := strings.Cut(count, "/")
		if state, _ := condition(live, "Ready"); strings.HasPrefix(state, "True") != (ready == total && total != "0") {
			t.Errorf("%s: Ready is %s with %s", s.file, state, count)
		}
		for _, kind := range s.unresolved {
			if n := strings.Count(fmt.Sprint(live.Object["status"]), fmt.Sprintf("%q", kind)); n != 1 {
				t.Errorf("%s: the status names the unresolved %s %d times", s.file, kind, n)
			}
		}
		for _, obj := range s.adopted {
			r.awaitOwners(obj, s.app)
		}
		for _, obj := range s.spared {
			if refs := r.get(obj).GetOwnerReferences(); len(refs) > 0 {
				t.Errorf("%s: %s %s was adopted", s.file, obj.GetKind(), obj.GetName())
			}
		}
		adopted, spared = adopted+len(s.adopted), spared+len(s.spared)
	}
	t.Logf("%d of %d files applied; %d objects adopted and %d spared", len(samples), len(files), adopted, spared)

	for _, s := range slices.DeleteFunc(samples, func(s *sample) bool { return !s.kinds["PersistentVolumeClaim"] }) {
		r.patch(s.app, `{spec: {addOwnerRef: false}}`)
		for _, obj := range s.adopted {
			r.awaitOwners(obj)
		}
		r.collect(s.app)
		for _, obj := range s.adopted {
			if r.get(obj).GetDeletionTimestamp() != nil {
				t.Errorf("%s: its %s was deleted after the release", s.file, obj.GetKind())
			}
		}
		t.Logf("%s was released and deleted, and its volume claim is left", s.file)
	}
	if strings.Contains(p.logged(), `"level":"error"`) {
		t.Error("the controller logged an error")
	}
}
