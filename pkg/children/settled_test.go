package children_test

import (
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/controller"
)

const defaultingCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: dials.test.trimtab.dev},
  spec: {group: test.trimtab.dev, scope: Namespaced, names: {kind: Dial, plural: dials}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      size: {type: integer, default: 3},
      ratio: {type: number},
      nulled: {type: string, default: x},
      empty: {type: object, properties: {mode: {type: string, default: fast}}},
      atomic: {type: object, x-kubernetes-map-type: atomic, properties: {a: {type: string}, b: {type: string, default: b}}},
      tags: {type: array, x-kubernetes-list-type: set, items: {type: string}},
      ports: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [port, protocol],
        items: {type: object, required: [port], properties: {port: {type: integer}, protocol: {type: string, default: TCP}}}}}}}}}}]}}`

func TestARestartRewritesNothingThatTheServerHasReshaped(t *testing.T) {
	r := newRig(t)
	if err := r.Cluster.Apply(t.Context(), []byte("---\n"+defaultingCRD)); err != nil {
		t.Fatal(err)
	}
	reshaped := func() controller.Definition {
		return syncing(func(*widget) (list objects) {
			for _, text := range []string{
				`{apiVersion: test.trimtab.dev/v1, kind: Dial, metadata: {name: full}, spec: {ratio: 1.0, empty: {}, atomic: {a: a}, tags: [b, a], ports: [{port: 80}]}}`,
				`{apiVersion: test.trimtab.dev/v1, kind: Dial, metadata: {name: bare}, spec: {size: 1, tags: [], ports: []}}`,
				`{apiVersion: v1, kind: ConfigMap, metadata: {name: empty}, data: {}, binaryData: {}}`,
				`{apiVersion: v1, kind: Secret, metadata: {name: empty}, type: "", data: {}}`,
				`{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}, secrets: [], imagePullSecrets: []}`,
				`{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {type: NodePort, clusterIP: "", selector: {}, ports: [{port: 80, protocol: TCP, targetPort: 0, nodePort: 0}]}}`,
				`{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, max: {cpu: 2000m}}]}}`,
				`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}`,
				`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}, rules: []}`,
				`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p}, spec: {podSelector: {}, policyTypes: [], ingress: [{}], egress: []}}`,
				`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: s}, spec: {selector: {matchLabels: {a: b}, matchExpressions: []}, updateStrategy: {},
					template: {metadata: {labels: {a: b}, annotations: {}}, spec: {securityContext: {}, containers: [{name: c, image: i, resources: {}, args: []}]}},
					volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 0.5Gi}}}}]}}`,
			} {
				list = append(list, parse(text))
			}
			return list
		})
	}
	r.begin("", reshaped())
	r.Host.Stop()
	writes, runs := len(r.Wire.Writes()), len(r.Runs("w"))
	r.start(reshaped())
	r.succeeds()
	if got := r.Wire.Writes()[writes:]; len(got) > 0 || len(r.Runs("w")) == runs {
		t.Errorf("%d runs after a restart wrote %+v", len(r.Runs("w"))-runs, got)
	}
}
