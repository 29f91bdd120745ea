package components

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

var storedRevisions = v1alpha1.SchemeGroupVersion.WithResource("storedrevisions")

// backedUp is in an order that has the owners first. Like Velero, it leaves out the Jobs, which have finished.
var backedUp = []schema.GroupVersionResource{
	resources["rolebinding"], resources["definition"], resources["trait"], resources["app"], resources["binding"], resources["rollout"],
	resources["deployment"], resources["configmap"], resources["secret"], {Group: "apps", Version: "v1", Resource: "controllerrevisions"}, storedRevisions,
}

type saved struct {
	resource schema.GroupVersionResource
	*unstructured.Unstructured
}

// backUp keeps what a backup tool restores: no UID, status or ownerReferences.
func (r *rig) backUp() (backup []saved) {
	for _, resource := range backedUp {
		list, err := r.dynamic.Resource(resource).Namespace(r.ns).List(r.Context(), metav1.ListOptions{})
		r.must(err)
		for _, obj := range list.Items {
			for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "ownerReferences", "managedFields"} {
				unstructured.RemoveNestedField(obj.Object, "metadata", field)
			}
			delete(obj.Object, "status")
			backup = append(backup, saved{resource, &obj})
		}
	}
	return backup
}

// restore leaves an object that exists as it is.
func (r *rig) restore(obj saved) {
	_, err := r.dynamic.Resource(obj.resource).Namespace(r.ns).Create(r.Context(), obj.Unstructured, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		r.must(err)
	}
}

// empty deletes all that a backup holds, and the Jobs. Deleting the namespace would wait out the pods' grace period.
func (r *rig) empty() {
	// The owners need their permissions until they have gone.
	for _, resource := range slices.Concat([]schema.GroupVersionResource{resources["binding"], resources["app"], resources["job"]}, backedUp) {
		client := r.dynamic.Resource(resource).Namespace(r.ns)
		r.must(client.DeleteCollection(r.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
		clustertest.Eventually(r.TB, resource.Resource+" to be deleted", func() error {
			left, err := client.List(r.Context(), metav1.ListOptions{FieldSelector: "metadata.name!=kube-root-ca.crt"})
			if err == nil && len(left.Items) > 0 {
				err = fmt.Errorf("%s is left", left.Items[0].GetName())
			}
			return err
		})
	}
}

// pins returns those of the revisions of the Application shop.
func (r *rig) pins() (pins []string) {
	list, err := r.dynamic.Resource(storedRevisions).Namespace(r.ns).List(r.Context(), metav1.ListOptions{
		LabelSelector: revision.LabelKind + "=Application,revisions.trimtab.dev/owner=shop",
	})
	r.must(err)
	for _, item := range list.Items {
		pins = append(pins, revision.PinOf(&item))
	}
	return pins
}

func TestANamespaceIsRestored(t *testing.T) {
	t.Parallel()
	for name, arrange := range map[string]func([]saved){
		"owners first": func([]saved) {},
		"owners last":  slices.Reverse[[]saved],
		"shuffled": func(all []saved) {
			rand.New(rand.NewPCG(1, 2)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := trusted(t)
			note := func(text string) string {
				return definition("note", `output: {apiVersion: "v1", kind: "ConfigMap", data: text: "`+text+`"}`)
			}
			mark := func(text string) string {
				return trimtab("TraitDefinition", "mark", `schematic: {cue: {template: 'patch: spec: template: metadata: labels: mark: "`+text+`"'}}`)
			}
			version := func(key, number string) string {
				return r.await(key, "{.status.latestPin}", func(pin string) bool { return strings.HasPrefix(pin, number+"-") })
			}
			r.apply(note("first"), mark("first"))
			first := version("definition/note", "v1")
			shop := func(image string) string {
				return application("shop", "{name: web, type: worker, properties: {image: '"+image+"', addRevisionLabel: true}}",
					"{name: migrate, type: task, properties: {image: migrate}}", "{name: note, type: note@"+first+"}")
			}
			blog := func(name string) string { return application("blog", objects("a", configMap("name: "+name))) }
			r.apply(shop("shop:approved"), blog("stable"), trimtab("ApplicationDeployment", "blog", "application: blog, traffic: {steps: [{weight: 20}]}"))
			r.ready("app/shop", "rollout/blog")
			r.apply(trimtab("ApplicationBinding", "production", "application: shop, overrides: [{component: web, traits: [{type: mark}]}], revision: "+r.pins()[0]))
			r.ready("binding/production")
			r.apply(note("second"), mark("second"), shop("shop:untested"), blog("aborted"))
			r.is("rollout/blog", "{.status.candidate.name}", "blog-v2")
			r.command("", "rollout", "abort", "blog", "-n", r.ns, "--kubeconfig", kubeconfig)
			r.is("rollout/blog", "{.status.phase}", "RolledBack")
			r.ready("app/shop", "binding/production")
			version("definition/note", "v2")
			const podTemplate = "{.spec.template}"
			anything := func(string) bool { return true }
			pins, backup := r.pins(), r.backUp()
			templates := map[string]string{}
			for _, key := range []string{"deployment/shop-web", "deployment/production-web"} {
				templates[key] = r.await(key, podTemplate, anything)
			}

			r.empty()
			arrange(backup)
			for _, obj := range backup {
				r.restore(obj)
				// The controller gets to act on an owner alone.
				if key, isOwner := map[string]string{"Application": "app/", "ApplicationBinding": "binding/"}[obj.GetKind()]; isOwner {
					r.is(key+obj.GetName(), "{.status.observedGeneration}", "1")
				}
			}

			r.ready("app/shop", "binding/production")
			if diff := cmp.Diff(pins, r.pins()); diff != "" {
				t.Errorf("the history (-before +after):\n%s", diff)
			}
			for key, template := range templates {
				r.is(key, podTemplate, template)
			}
			if production := templates["deployment/production-web"]; !strings.Contains(production, "shop:approved") {
				t.Errorf("production runs %s", production)
			}
			r.is("deployment/shop-web", "{.metadata.ownerReferences[*].uid}", r.uid("app/shop"))
			r.is("configmap/shop-note", "{.data.text}", "first")
			r.is("rollout/blog", "{.status.phase} {.status.stable.name}", "RolledBack blog-v1")
			r.is("app/blog", "{.status.currentRevision}", "blog-v1")
			r.absent("configmap/aborted")
			r.absent("job/shop-migrate")
			r.absent("job/production-migrate")
		})
	}
}
