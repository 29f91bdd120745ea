// Package site builds a Site's children. Every contender uses these functions, so that they differ only in framework.
package site

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/trimtab-dev/trimtab/test/bench/internal/apis/bench/v1"
)

// Ready is the Site's one condition.
const Ready = "Ready"

func labels(site *v1.Site) map[string]string { return map[string]string{"site": site.Name} }

func named(site *v1.Site) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name}
}

// ConfigMap holds the page.
func ConfigMap(site *v1.Site) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: named(site), Data: map[string]string{"index.html": site.Spec.Page}}
}

// Assets are the further ConfigMaps, of which none depends on another.
func Assets(site *v1.Site) []*corev1.ConfigMap {
	var assets []*corev1.ConfigMap
	for i := range int(site.Spec.Assets) {
		asset := ConfigMap(site)
		asset.Name += "-" + strconv.Itoa(i)
		assets = append(assets, asset)
	}
	return assets
}

// Service names its targetPort, without which the peers' comparison would take the server's default for drift.
func Service(site *v1.Site) *corev1.Service {
	return &corev1.Service{ObjectMeta: named(site), Spec: corev1.ServiceSpec{
		Selector: labels(site),
		Ports:    []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromInt32(8080)}},
	}}
}

// Deployment serves the page.
func Deployment(site *v1.Site) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: named(site), Spec: appsv1.DeploymentSpec{
		Replicas: new(site.Spec.Replicas),
		Selector: &metav1.LabelSelector{MatchLabels: labels(site)},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels(site)},
			Spec: corev1.PodSpec{
				Containers: []corev1.Container{{
					Name: "web", Image: site.Spec.Image,
					Ports:        []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
					Env:          []corev1.EnvVar{{Name: "SITE", Value: site.Name}},
					VolumeMounts: []corev1.VolumeMount{{Name: "page", MountPath: "/srv", ReadOnly: true}},
				}},
				Volumes: []corev1.Volume{{Name: "page", VolumeSource: corev1.VolumeSource{
					ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: site.Name}},
				}}},
			},
		},
	}}
}

// Report sets a Site's status from its Deployment, for the contenders whose framework does not.
func Report(site *v1.Site, live *appsv1.Deployment) {
	c := metav1.Condition{Type: Ready, Status: metav1.ConditionUnknown, Reason: "Progressing", ObservedGeneration: site.Generation}
	if live.Status.ObservedGeneration == live.Generation && live.Status.AvailableReplicas == site.Spec.Replicas {
		c.Status, c.Reason = metav1.ConditionTrue, Ready
	}
	site.Status.ObservedGeneration = site.Generation
	meta.SetStatusCondition(&site.Status.Conditions, c)
}
