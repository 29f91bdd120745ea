package manifest_test

import (
	"fmt"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

func ExampleParse() {
	documents, err := manifest.Parse("settings.yaml", []byte(`apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  debug: on
`))
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, d := range documents {
		fmt.Println(d.Errorf([]string{"data", "debug"}, "the value in %s must be quoted", d.Unstructured().GetName()))
	}
	// Output: settings.yaml:6: the value in settings must be quoted
}
