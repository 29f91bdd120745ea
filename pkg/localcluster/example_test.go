package localcluster_test

import (
	"context"
	"fmt"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
)

func Example() {
	ctx := context.Background()
	cluster, err := localcluster.Start(ctx, localcluster.Options{Progress: os.Stderr})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = cluster.Stop() }()

	if err := cluster.Apply(ctx, []byte(`{apiVersion: v1, kind: ConfigMap, metadata: {name: hello}, data: {to: world}}`)); err != nil {
		fmt.Println(err)
		return
	}
	hello, err := kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().ConfigMaps("default").Get(ctx, "hello", metav1.GetOptions{})
	fmt.Println(hello.Data, err)
}
