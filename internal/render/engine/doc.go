// Package engine renders components in this process, keeping the guarantees of [render.Renderer].
//
// It limits neither time nor memory, since CUE cannot be interrupted: templates that are not trusted belong in the
// sandbox, whose workers run this engine.
//
// # Names and labels of rendered objects
//
// An `output` with no `metadata.name` takes the instance name. An `outputs.NAME` with none is `INSTANCE-name` in lower
// case, cut to 63 characters with a hash. A CronJob's generated name is cut to 52. A StatefulSet's name of over 52
// characters, and a Service's that starts with a digit, are refused: give the component an `instanceName`.
//
// Two objects with the same group, kind, namespace and name are an error. Services from different definitions that have
// the same name and selector are merged instead. The result has the ports of both, and the later one wins where they
// differ. The merge is refused if both definitions' status templates read the Service.
//
// Every object and pod template gets `app.oam.dev/name` and `app.oam.dev/component`, unless it has its own value. If a
// Service selects on the component label, only the workload's pods get that one, so that a Job beside it takes no
// traffic. A workload other than a Job that already exists without the two pod labels, as one that is adopted does,
// goes on without them so that its pods are not restarted, unless a selector of the components asks for one.
//
// # Where a trait is allowed
//
// `appliesToWorkloads` lists component types (`webservice`), the workload's resources (`deployments.apps`), `*.apps` or
// `*`, and an empty list allows all. `conflictsWith` lists other traits' names, resources that they make
// (`ingresses.networking.k8s.io`), or either with `*`. One of the two traits declaring it is enough. A breach is
// `TraitNotAllowed`.
package engine
