package helm

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// assumedVersion stands in where no cluster is known. It is that of the linked API types.
const assumedVersion = "v1.36.0"

// stableKinds maps each GROUP/VERSION/KIND that every cluster serves to the minor version that brought it. Helm's own
// list has the betas that clusters have dropped, which charts would then pick.
var stableKinds = sync.OnceValue(func() map[string]int {
	s := runtime.NewScheme()
	// Neither fails on an empty scheme.
	_ = scheme.AddToScheme(s)
	_ = apiextensionsv1.AddToScheme(s)
	kinds := map[string]int{"apiregistration.k8s.io/v1/APIService": 0}
	for kind, goType := range s.AllKnownTypes() {
		example, isObject := reflect.New(goType).Interface().(metav1.Object)
		if _, err := strconv.Atoi(strings.TrimPrefix(kind.Version, "v")); err != nil || !isObject {
			continue
		}
		since := 0
		if dated, ok := example.(interface{ APILifecycleIntroduced() (int, int) }); ok {
			_, since = dated.APILifecycleIntroduced()
		}
		kinds[kind.GroupVersion().String()+"/"+kind.Kind] = since
	}
	return kinds
})

func capabilitiesOf(clusterVersion string) (*common.Capabilities, error) {
	if clusterVersion == "" {
		clusterVersion = assumedVersion
	}
	version, err := common.ParseKubeVersion(clusterVersion)
	if err != nil {
		return nil, fmt.Errorf("the cluster's version: %w", err)
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion = *version
	return capabilities, nil
}

// apisOf returns the cluster's APIs, or else the stable ones of its version. Helm installs crds/ before it renders, so
// theirs are added.
func apisOf(release *render.Release, capabilities *common.Capabilities, crds []*unstructured.Unstructured) (served []string) {
	if release != nil && release.APIs != nil {
		served = slices.Clone(release.APIs)
	} else {
		minor, _ := strconv.Atoi(capabilities.KubeVersion.Minor)
		for kind, since := range stableKinds() {
			if since <= minor {
				served = append(served, kind, path.Dir(kind))
			}
		}
	}
	for _, crd := range crds {
		served = append(served, render.APIsOf(crd)...)
	}
	slices.Sort(served)
	return slices.Compact(served)
}
