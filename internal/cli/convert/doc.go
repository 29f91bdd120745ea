// Package convert turns OAM, KubeVela, Crossplane and app.k8s.io documents into Trimtab's kinds.
//
//   - Every field of the input is carried over or has a [Finding], except those that servers and tools set.
//   - Nothing comes of a document that would lose a safeguard, unless [Options.AllowLossy] is set.
//   - Every object fits its CRD, and a [Clean] Application of CUE components renders.
//   - The objects do not depend on the order of the input.
//
// # Safeguards in a conversion
//
// A document that has one is left out, with the bindings, Placements and Applications that depend on it. These count:
//
//   - A `suspend` step, a `deploy` step with `auto: false`, an `if` or `inputs` on a step that deploys, and
//     `rolloutPlan`.
//   - `read-only` and `shared-resource` policies, an `apply-once` policy with no rules or that picks by `oamTypes` or
//     `traitTypes`, a `garbage-collect` policy that keeps or orphans anything, an orphaning finalizer, and
//     `deletionPropagationPolicy: Orphan`.
//   - A policy or step of unknown type, and a Policy or Workflow that is referred to but not in the input.
//   - Whatever could send objects elsewhere: an unknown field of a topology, an override or a selector, the label
//     `app.oam.dev/cluster` on an object, `controlPlaneOnly` on a trait, a template that names another namespace than
//     the topology's, or a `patchesFrom` that sets a name.
//   - A paused Crossplane object, and Crossplane management policies that no RemoteResource policy equals. With
//     `--allow-lossy` those become `ObserveOnly`.
//
// Two documents or bindings that would write the same object are `lost`, and so is an input with nothing to convert. A
// namespace that is not a valid name is `lost`, and kept for you to replace. Each result is rendered as a check, except
// for Helm charts, which are not fetched. An Application can have 128 components.
//
// # Converting KubeVela
//
//   - A definition keeps its kind, with a `cue`, `helm` or `kube` schematic. `vela-system` becomes `trimtab-system`,
//     and Terraform is refused. A `.cue` file becomes a definition with no namespace, and its findings are all on line
//     1.
//   - `instanceName` keeps each component's object names, under bindings too.
//   - An `apply-once` policy becomes the trait `ignore-fields` on the components that its rules pick. A list index
//     becomes `[*]`, and the path `*` stands for `spec` and `data`.
//   - The label `controller.core.oam.dev/pause` becomes `spec.suspend`, on the Application and its bindings.
//   - A `topology` policy or an `env-binding` environment becomes a binding named APPLICATION-POLICY or
//     APPLICATION-ENVIRONMENT, and for remote clusters a Placement. The Application is then `bindingsOnly`. A label
//     selector never picks the local cluster. A topology's namespace overrules one that is written in `k8s-objects`.
//   - The steps `deploy`, `deploy-components`, `deploy2env`, `deploy2runtime`, `apply-component`, `apply-application`,
//     `apply-remaining` and `step-group` decide which components each binding runs. Their order becomes `dependsOn` if
//     there is one destination.
//   - An `apply-object` step and a `raw` component become `k8s-objects`.
//   - A `helmchart` component, or a `helm` one of the FluxCD addon, becomes a ComponentDefinition and a component with
//     the release's name, its `values` as properties and its `valuesFrom` as `propertiesFrom`. The chart must be an
//     exact version in a Helm repository or an OCI registry.
//   - `applicationRevisionLimit` and `app.oam.dev/service-account-name` become `revisionHistoryLimit` and
//     `serviceAccountName`. The Application's labels and annotations stay on it, and are not copied to its objects.
//
// Overrides are worked out by KubeVela's rules, in the order in which a step lists them: a name is a pattern that may
// match any part of a component's name, a `type` alone matches all of that type, an unmatched name adds a component,
// and `selector` keeps only those that it names. Where a binding cannot express the result (another type, a new
// `null`), the Application gains a component that only that binding runs.
//
// KubeVela takes a trait's `appliesToWorkloads` for advice, and Trimtab enforces it. Where an Application of the input
// goes against it, the converted definition's list gains the component's type. A built-in trait on a custom workload is
// written out as a definition with no such list.
//
// # Converting OAM v1alpha2
//
//   - A Component becomes a ComponentDefinition, with the suffix `-oam` if it is named like a built-in. Its
//     `parameters` become typed ones, whose defaults are the workload's values at their `fieldPaths`.
//   - A ContainerizedWorkload becomes a Deployment, a ClusterIP Service with every port, a ConfigMap of its files, and
//     a PersistentVolumeClaim for each disk that is not ephemeral. Each file is mounted at its own path. Changing a
//     file's value restarts the pods; changing a Secret does not.
//   - Any other workload stays the same object. A Deployment's selector gains the instance's label.
//   - A ManualScalerTrait becomes `scaler`, and a trait that is a Kubernetes object a `k8s-objects` component.
//   - Any other trait, `revisionName`, `dataInputs` and `dataOutputs` are `lost`. The order that inputs imply becomes
//     `dependsOn`. A HealthScope gets a note.
//
// Objects are named APPLICATION-COMPONENT. If a parameter value sets `metadata.name`, or the workload has a name and
// the input uses the Component once in that namespace, `instanceName` keeps that name.
//
// # Converting Crossplane and app.k8s.io
//
//   - A KubernetesApplication becomes a Placement, and a RemoteResource for each template. Secrets keep their remote
//     names, RESOURCE-SECRET. A KubernetesTarget becomes a Target.
//   - A provider-kubernetes Object becomes a RemoteResource, and an unnamed manifest takes the Object's name. The
//     Placement CONFIG-objects selects the Target that `providerConfigRef` names.
//   - Its policy is `Manage` if the Object may do everything, `ObserveOnly` if it may only observe, and
//     `OrphanOnDelete` if it may observe, create and update, or has `deletionPolicy: Orphan`.
//   - A ProviderConfig with a kubeconfig Secret becomes a Target in the Secret's namespace. The input's cluster-scoped
//     Objects that use it go there too.
//   - `references`, connection details and CEL readiness are `lost`.
//   - An app.k8s.io Application keeps its selector, kinds and descriptor. Its `info` and icons are `lost`.
package convert
