package main

import (
	"crypto/rand"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/trimtab-dev/trimtab/examples/database/api/v1"
)

func selector(db *v1.Database) map[string]string {
	return map[string]string{"examples.trimtab.dev/database": db.Name}
}

func password(db *v1.Database) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: db.Name}, StringData: map[string]string{"PASSWORD": rand.Text()}}
}

func service(db *v1.Database) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: db.Name},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: selector(db), Ports: []corev1.ServicePort{{Name: "sql", Port: 5432}}},
	}
}

func container(db *v1.Database, class *v1.DatabaseClass, command string) corev1.Container {
	return corev1.Container{
		Name: command, Image: class.Spec.Image + ":" + db.Spec.Version, Args: []string{command},
		Env:     []corev1.EnvVar{{Name: "HOST", Value: db.Name}, {Name: "BACKUP_BUCKET", Value: bucketName(db)}},
		EnvFrom: []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: db.Name}}}},
	}
}

func statefulSet(db *v1.Database, class *v1.DatabaseClass) *appsv1.StatefulSet {
	server := container(db, class, "serve")
	server.VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	size := resource.NewQuantity(int64(db.Spec.Storage.GiB)<<30, resource.BinarySI)
	return &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: db.Name},
		Spec: appsv1.StatefulSetSpec{
			Replicas:    new(db.Spec.Replicas),
			ServiceName: db.Name,
			Selector:    &metav1.LabelSelector{MatchLabels: selector(db)},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: selector(db)},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{server}},
			},
			VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{
				ObjectMeta: metav1.ObjectMeta{Name: "data"},
				Spec: corev1.PersistentVolumeClaimSpec{
					AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
					Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *size}},
				},
			}},
			// The data goes with the Database, as its password and its backups do.
			PersistentVolumeClaimRetentionPolicy: &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{
				WhenDeleted: appsv1.DeletePersistentVolumeClaimRetentionPolicyType,
			},
		},
	}
}

func migration(db *v1.Database, class *v1.DatabaseClass) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: db.Name + "-migrate-" + strings.ReplaceAll(db.Spec.Version, ".", "-")},
		Spec: batchv1.JobSpec{
			TTLSecondsAfterFinished: new(int32(3600)),
			Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
				RestartPolicy: corev1.RestartPolicyNever,
				Containers:    []corev1.Container{container(db, class, "migrate")},
			}},
		},
	}
}
