// Command bare is the floor under the contenders: client-go alone, doing only what is measured.
package main

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
)

func main() {
	p, ctx := probe.Start(), context.Background()
	client, err := kubernetes.NewForConfig(p.Config)
	probe.Must(err)
	var queue probe.Queue
	switch p.Mode {
	case probe.Empty:
		queue = drain(p)
	case probe.Sites:
		writeSites(ctx, p, client)
	case probe.Pods:
		pods := coreinformers.NewPodInformer(client, "", 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
		go pods.RunWithContext(ctx)
		cache.WaitForCacheSync(ctx.Done(), pods.HasSynced)
	case probe.Webhook:
		admitAll(ctx, p, client)
	}
	p.Serve(queue)
}

func drain(p *probe.Probe) probe.Queue {
	queue := workqueue.NewTyped[types.NamespacedName]()
	for range probe.Workers {
		go func() {
			for {
				key, _ := queue.Get()
				p.Reconciled(key.Name)
				queue.Done(key)
			}
		}()
	}
	return probe.Queue{Enqueue: queue.Add}
}
