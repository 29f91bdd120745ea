package upgrade

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/trimtab-dev/trimtab/test/internal/admin"
)

// watchNewJobs returns a function that names every Job created since, including any that has gone again.
func watchNewJobs(c admin.Client) func() []string {
	jobs := c.Kube.BatchV1().Jobs(metav1.NamespaceAll)
	list, err := jobs.List(c.Context(), metav1.ListOptions{})
	c.Must(err)
	// The API server may close a watch that is left unread, so this one resumes.
	events, err := watchtools.NewRetryWatcherWithContext(c.Context(), list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return jobs.Watch(ctx, options)
		},
	})
	c.Must(err)
	return func() (created []string) {
		defer events.Stop()
		// The watch has caught up when it shows this one.
		c.Apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: last},
  spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: last, image: last}]}}}}`)
		for event := range events.ResultChan() {
			job, ok := event.Object.(*batchv1.Job)
			switch {
			case !ok:
				c.Fatalf("watching Jobs: %v", event.Object)
			case job.Name == "last":
				return created
			case event.Type == watch.Added:
				created = append(created, job.Namespace+"/"+job.Name)
			}
		}
		c.Fatal("the watch of Jobs ended early")
		return nil
	}
}
