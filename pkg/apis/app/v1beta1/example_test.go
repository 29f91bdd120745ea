package v1beta1_test

import (
	"encoding/json"
	"fmt"

	"github.com/trimtab-dev/trimtab/pkg/apis/app/v1beta1"
)

func ExampleApplicationStatus() {
	data, err := json.Marshal(v1beta1.ApplicationStatus{
		Conditions:      []v1beta1.Condition{{Type: v1beta1.ConditionReady, Status: "True"}},
		Components:      []v1beta1.Component{{Kind: "Service", Name: "web", Status: v1beta1.ComponentReady}},
		ComponentsReady: "1/1",
	})
	fmt.Println(string(data), err)
	// Output: {"conditions":[{"type":"Ready","status":"True"}],"components":[{"kind":"Service","name":"web","status":"Ready"}],"componentsReady":"1/1"} <nil>
}
