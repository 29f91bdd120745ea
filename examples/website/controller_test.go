package main

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/children"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

var blog = metav1.ObjectMeta{Namespace: "default", Name: "blog"}

func site() *Website { return &Website{ObjectMeta: blog, Spec: WebsiteSpec{Content: "blog"}} }

func siteThatIs(status metav1.ConditionStatus, reason string) *Website {
	s := site()
	s.Status.Conditions = []metav1.Condition{{Type: ready, Status: status, Reason: reason}}
	return s
}

func content(page string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: blog, Data: map[string]string{"index.html": page}}
}

func serving(page string) *appsv1.Deployment {
	d := deployment(site(), content(page))
	d.Namespace = blog.Namespace
	return d
}

var (
	anyDeployment = &appsv1.Deployment{ObjectMeta: blog}
	anyService    = &corev1.Service{ObjectMeta: blog}
)

var options = rt.Options{
	CRDs:    rt.Objects{rt.Files("config/crd.yaml")},
	RBAC:    rt.Objects{rt.Files("config/rbac.yaml")},
	Explore: true,

	OwnerPermissions: true,
}

func TestContent(t *testing.T) {
	rt.Table{{
		Name:  "waits for its content, then serves it",
		Given: rt.Objects{site()},
		Steps: rt.Steps{
			rt.Has(siteThatIs(metav1.ConditionFalse, "ContentMissing")),
			rt.Absent(anyDeployment),
			rt.Apply(content("hello")),
		},
		Want: rt.Objects{serving("hello"), anyService, siteThatIs(metav1.ConditionUnknown, "Progressing")},
	}}.With(options).Run(t, Controller)
}

func TestWorkload(t *testing.T) {
	rt.Table{{
		Name:  "is ready once its pods are",
		Given: rt.Objects{site(), content("hello")},
		Steps: rt.Steps{rt.Change(anyDeployment, func(d *appsv1.Deployment) {
			d.Status = appsv1.DeploymentStatus{
				ObservedGeneration: d.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1,
				Conditions: []appsv1.DeploymentCondition{
					{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
					{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
				},
			}
		})},
		Want: rt.Objects{siteThatIs(metav1.ConditionTrue, "Ready")},
	}, {
		Name:  "rolls out new content, and leaves an autoscaler's replicas",
		Given: rt.Objects{site(), content("hello")},
		Steps: rt.Steps{
			rt.Change(anyDeployment, func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(5)) }),
			rt.Apply(content("goodbye")),
		},
		Want: rt.Objects{serving("goodbye"), &appsv1.Deployment{ObjectMeta: blog, Spec: appsv1.DeploymentSpec{Replicas: new(int32(5))}}},
	}, {
		Name:  "repairs drift",
		Given: rt.Objects{site(), content("hello")},
		Steps: rt.Steps{
			rt.Change(anyDeployment, func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "other" }),
			rt.Delete(anyService),
		},
		Want: rt.Objects{serving("hello"), anyService},
	}, {
		Name:   "takes its workload with it",
		Given:  rt.Objects{site(), content("hello")},
		Steps:  rt.Steps{rt.Has(anyDeployment, anyService), rt.Delete(site())},
		Expect: rt.Expectations{rt.Absent(anyDeployment, anyService)},
	}, {
		Name: "takes over a Service only when told to",
		Given: rt.Objects{site(), content("hello"), &corev1.Service{ObjectMeta: blog, Spec: corev1.ServiceSpec{
			Ports: []corev1.ServicePort{{Name: "http", Port: 80}},
		}}},
		Steps: rt.Steps{
			rt.Error("kubectl annotate --overwrite service blog -n default trimtab.dev/adopt=blog"),
			rt.Change(anyService, func(s *corev1.Service) { metav1.SetMetaDataAnnotation(&s.ObjectMeta, children.AdoptAnnotation, "blog") }),
		},
		Want: rt.Objects{&corev1.Service{ObjectMeta: blog, Spec: corev1.ServiceSpec{Selector: selector(site())}}},
	}}.With(options).Run(t, Controller)
}
