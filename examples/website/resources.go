package main

import (
	"crypto/sha256"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// contentAnnotation changes with the files, so that new ones roll out at once.
const contentAnnotation = "examples.trimtab.dev/content"

func selector(site *Website) map[string]string {
	return map[string]string{"examples.trimtab.dev/website": site.Name}
}

func deployment(site *Website, content *corev1.ConfigMap) *appsv1.Deployment {
	// fmt prints a map in the order of its keys.
	digest := sha256.Sum256(fmt.Appendf(nil, "%q%q", content.Data, content.BinaryData))
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: site.Name},
		Spec: appsv1.DeploymentSpec{
			Replicas: site.Spec.Replicas,
			Selector: &metav1.LabelSelector{MatchLabels: selector(site)},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{
					Labels:      selector(site),
					Annotations: map[string]string{contentAnnotation: fmt.Sprintf("%x", digest[:8])},
				},
				Spec: corev1.PodSpec{
					Containers: []corev1.Container{{
						Name:         "web",
						Image:        "nginx:1.27",
						VolumeMounts: []corev1.VolumeMount{{Name: "content", MountPath: "/usr/share/nginx/html", ReadOnly: true}},
					}},
					Volumes: []corev1.Volume{{Name: "content", VolumeSource: corev1.VolumeSource{
						ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: content.Name}},
					}}},
				},
			},
		},
	}
}

func service(site *Website) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: site.Name},
		Spec:       corev1.ServiceSpec{Selector: selector(site), Ports: []corev1.ServicePort{{Name: "http", Port: 80}}},
	}
}
