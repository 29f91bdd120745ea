package podmeta_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

func Example() {
	policy, err := podmeta.Parse(map[string]string{"mode": "enforce", "preset": "yunikorn"}, "trimtab-system")
	if err != nil {
		fmt.Println(err)
		return
	}
	in := podmeta.Input{Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "etl",
		Labels:    map[string]string{"spark-app-selector": "spark-42"},
	}}}

	id := policy.Resolve(in).Get(podmeta.RuleAppID)
	fmt.Println(id.Value, "from", id.Source)
	fmt.Println(policy.Admit(in).Write.Labels)
	// Output:
	// spark-42 from label spark-app-selector
	// map[applicationId:spark-42 yunikorn.apache.org/app-id:spark-42]
}
