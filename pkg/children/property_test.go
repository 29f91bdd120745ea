package children_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/fields"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

const firstContainer = "/spec/template/spec/containers/0"

// rivalEdits are JSON patches by kind. Those under "" fit any.
var rivalEdits = map[string][]string{
	"": {
		`{"op":"remove","path":"/metadata/labels"}`,
		`{"op":"remove","path":"/metadata/ownerReferences"}`, `{"op":"add","path":"/metadata/labels/theirs","value":"x"}`,
		`{"op":"replace","path":"/metadata/labels/version","value":"theirs"}`,
	},
	"ConfigMap": {`{"op":"replace","path":"/data/key","value":"theirs"}`, `{"op":"remove","path":"/data"}`, `{"op":"add","path":"/data/more","value":"x"}`},
	"Service": {
		`{"op":"add","path":"/spec/selector/more","value":"x"}`, `{"op":"replace","path":"/spec/ports/0/port","value":81}`,
		`{"op":"replace","path":"/spec/type","value":"NodePort"}`,
	},
	"PersistentVolumeClaim": {`{"op":"add","path":"/spec/volumeName","value":"bound"}`},
	"Deployment": {
		`{"op":"replace","path":"/spec/replicas","value":9}`,
		`{"op":"replace","path":"/spec/strategy","value":{"type":"RollingUpdate","rollingUpdate":{"maxSurge":2}}}`,
		`{"op":"replace","path":"` + firstContainer + `/image","value":"theirs"}`,
		`{"op":"add","path":"` + firstContainer + `/readinessProbe","value":{"exec":{"command":["true"]}}}`,
		`{"op":"add","path":"` + firstContainer + `/ports","value":[{"name":"http","containerPort":81}]}`,
		`{"op":"add","path":"` + firstContainer + `/env","value":[{"name":"A","valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}}]}`,
		`{"op":"add","path":"/spec/template/spec/containers/-","value":{"name":"sidecar","image":"theirs"}}`,
	},
}

func pick[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

func randomList(random *rand.Rand, namespace string) []manifest {
	list := []manifest{
		note("a", "key: "+pick(random, "one", "two")),
		parse(`{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {type: ClusterIP, selector: {app: web}, ports: [{name: http, port: ` + pick(random, "80", "90") + `}]}}`),
		workload(pick(random, "", "replicas: 2,", "strategy: {type: Recreate},"),
			pick(random, "", "readinessProbe: {httpGet: {port: 80}}, ", "readinessProbe: {tcpSocket: {port: 80}}, ")+
				pick(random, "", "ports: [{name: http, containerPort: 80}], ")+
				pick(random, "", "env: [{name: A, value: a}]", "env: [{name: A, value: a}, {name: A, value: b}]")),
		claim(pick(random, "data", "renamed")),
		parse(`{apiVersion: v1, kind: Namespace, metadata: {name: ` + namespace + `}}`),
	}
	for _, obj := range list {
		obj.SetLabels(map[string]string{"version": pick(random, "a", "b")})
	}
	return slices.DeleteFunc(list, func(manifest) bool { return random.IntN(6) == 0 })
}

func TestWithARandomSecondWriterChildrenConvergeOrAreContested(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d, random := newDriver(t), rand.New(rand.NewPCG(seed, 0))
			for round := range 12 {
				list := randomList(random, d.Namespace+"-own")
				d.sync(asObjects(list, func(obj reconciler.Object) reconciler.Object { return children.Replaceable(obj) })...)
				if random.IntN(6) == 0 {
					d.restart()
				}
				for _, obj := range list {
					// Each edit meets a settled object or the repair of the one before. Those that do not fit are refused.
					for range random.IntN(3) {
						patch := "[" + pick(random, slices.Concat(rivalEdits[obj.GetKind()], rivalEdits[obj.GetKind()], rivalEdits[""])...) + "]"
						_, _ = d.client(obj).Patch(t.Context(), obj.GetName(), types.JSONPatchType, []byte(patch), metav1.PatchOptions{FieldManager: "rival"})
					}
				}
				d.await(fmt.Sprint("round ", round), func(live children.Live, _ children.Health) bool {
					return d.last.err == nil && !slices.ContainsFunc(live[:len(list)], func(c children.Child) bool {
						i := slices.IndexFunc(list, func(obj manifest) bool { return obj.GetName() == c.Name })
						converged := c.Outcome == children.Unchanged && fields.Contains(list[i].Object, d.live(list[i]).Object)
						return !converged && c.Outcome != children.Contested
					})
				})
			}
			for _, w := range d.Wire.Writes() {
				if w.Method == http.MethodDelete && (strings.Contains(w.Path, "/persistentvolumeclaims/") || strings.HasSuffix(w.Path, "-own")) {
					t.Errorf("deleted %s", w.Path)
				}
			}
		})
	}
}
