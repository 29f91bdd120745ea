package v1alpha1_test

import (
	"fmt"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func ExampleApplicationStatus_Manage() {
	var status v1alpha1.ApplicationStatus
	conditions := status.Manage()
	conditions.InitializeConditions()

	conditions.MarkTrue(v1alpha1.ConditionMembersReady)
	fmt.Println(conditions.IsHappy())
	conditions.MarkTrue(v1alpha1.ConditionMembersVisible)
	fmt.Println(conditions.IsHappy())
	// Output:
	// false
	// true
}
