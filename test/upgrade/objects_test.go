package upgrade

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
	"github.com/trimtab-dev/trimtab/test/internal/admin"
)

// These manifests are valid for the release, and stay as they are when later ones can say more.

const (
	shop       = "applications.trimtab.dev shop/shop"
	api        = "applications.trimtab.dev shop/api"
	rolling    = "applications.trimtab.dev shop/rolling"
	rollout    = "applicationdeployments shop/rolling"
	production = "applicationbindings shop/production"
	staging    = "applicationbindings shop/staging"
	abroad     = "applicationbindings default/abroad"
	greeting   = "remoteresources default/greeting"
	archive    = "remoteresources default/archive"

	image = "{.spec.template.spec.containers[0].image}"

	deployer = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: shop},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
  subjects: [{kind: ServiceAccount, namespace: shop, name: default}]}`

	migration = "{name: migrate, type: task, properties: {image: migrate}}"

	// seed is deleted by its TTL once it has finished.
	seed = `{name: seed, type: k8s-objects, dependsOn: [probe], properties: {objects: [{apiVersion: batch/v1, kind: Job, metadata: {name: seed},
  spec: {ttlSecondsAfterFinished: 1, template: {spec: {restartPolicy: Never, containers: [{name: seed, image: seed}]}}}}]}}`

	unnamed = `{name: unnamed, type: k8s-objects, properties: {objects: [
  {apiVersion: v1, kind: ConfigMap, data: {is: first}}, {apiVersion: v1, kind: ConfigMap, data: {is: second}}]}}`

	password = "{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {password: correct-horse}}"

	// probe shows that a controller has reconciled an owner, by being repaired.
	probe = "{name: probe, type: k8s-objects, properties: {objects: [{apiVersion: v1, kind: ConfigMap, data: {state: repaired}}]}}"
)

func claim(name string) string {
	return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name +
		"}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
}

func components(all ...string) string { return "components: [" + strings.Join(all, ",") + "]" }

// shopWith has the objects given, beside components of every other sort.
func shopWith(objects ...string) string {
	web := admin.Webservice("shop:1", "{type: scaler, properties: {replicas: 2}}, {type: env, properties: {env: {MODE: live, COLOUR: blue}}}")
	return admin.Trimtab("Application", "shop/shop", components(web, migration, seed, unnamed, probe,
		"{name: chart, type: chart, dependsOn: [migrate]}", "{name: pinned, type: note@v1}",
		"{name: check, type: task, dependsOn: [web], properties: {image: check}}",
		"{name: report, type: cron-task, properties: {image: report, schedule: '0 0 29 2 *'}}",
		admin.Objects(append(objects, password, admin.ConfigMap("name: protected, annotations: {trimtab.dev/prune: disabled}"))...)))
}

func note(text string) string {
	return admin.Trimtab("ComponentDefinition", "shop/note", `schematic: {cue: {template: 'output: {apiVersion: "v1", kind: "ConfigMap", data: text: "`+text+`"}'}}`)
}

func apiAt(image string) string {
	return admin.Trimtab("Application", "shop/api", "bindingsOnly: true, "+components(admin.Webservice(image, ""), migration, probe))
}

func rollingAt(image string) string {
	return admin.Trimtab("Application", "shop/rolling",
		components(admin.Webservice(image, "{type: gateway, properties: {http: {/: 80}, parentRefs: [{name: gw}]}}")))
}

func farWith(objects ...string) string {
	return admin.Trimtab("Application", "default/far",
		"bindingsOnly: true, "+components(admin.Webservice("far:1", ""), migration, probe, admin.Objects(objects...)))
}

func remoteResource(name, manifest string) string {
	return "{apiVersion: trimtab.dev/v1alpha1, kind: RemoteResource, metadata: {namespace: default, name: " + name +
		", labels: {group: far}}, spec: {manifest: " + manifest + "}}"
}

// chart has a pod template with a checksum of its settings, as many public charts do. Another ends in a block scalar,
// whose newline the release dropped, and depends on an API that the release did not list.
func chart() []string {
	web := charttest.Web()
	web.Files["templates/settings.yaml"] = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\ndata:\n  settings: |\n    colour = blue\n"
	web.Files["templates/deployment.yaml"] = strings.Replace(web.Files["templates/deployment.yaml"], "    metadata: {labels:",
		`    metadata: {annotations: {checksum: "{{ include "web/templates/settings.yaml" . | sha256sum }}"}, labels:`, 1)
	web.Files["templates/worker.yaml"] = `apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}-worker}
spec:
  selector: {matchLabels: {role: worker}}
  template:
    metadata: {labels: {role: worker}}
    spec:
      containers:
      - name: worker
        image: worker
        args:
        - --install={{ .Release.IsInstall }}
        {{- if .Capabilities.APIVersions.Has "trimtab.dev/v1alpha1" }}
        - --extended
        {{- end }}
        - |
          work
{{- "" -}}`
	web.Files["crds/widgets.yaml"] = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.chart.test}, spec: {group: chart.test,
  scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
	return []string{
		fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: archive}, binaryData: {web.tgz: %s}}",
			base64.StdEncoding.EncodeToString(web.Archive())),
		admin.Trimtab("ComponentDefinition", "shop/chart", "schematic: {helm: {configMap: {name: archive}, version: 1.0.0}}"),
	}
}
