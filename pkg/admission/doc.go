// Package admission makes admission webhooks from typed functions.
//
// [Mutate] and [Validate] take a function of one object: a generated or built-in type, or an unstructured or
// metadata-only one with [Kind]. The function admits by returning nil and refuses by returning [Denyf]. Any other
// error, a panic or a timeout means that it could not decide, and the request is refused unless it has [FailOpen].
// [FromMethods] makes both from a type's SetDefaults and Validate.
//
// A validating handler also sees writes to the scale subresource. No handler can deny the removal of a finalizer in
// Trimtab's domain, or block that of any other because the stored object breaks its rules.
//
// A mutation's patch holds only what the function changed. Fields that the Go type does not know survive, and zero
// values that the type would add do not appear. The process that hosts a handler makes and rotates its certificates
// and keeps it registered.
//
// # Requests
//
// A request for another version of the kind is converted to the handler's. The context ends 200 ms before the API
// server stops waiting. A handler whose informers have not synced, or that cannot decode the object, gets its failure
// policy. A review over 8 MiB gets a 413, and a malformed one a 400. Errors and panics are logged at most once in 10 s.
//
// An update that only removes finalizers of the trimtab.dev domain, or of the process's own controllers, is admitted
// without a call. One that only removes others is not mutated, and is denied only if the handler would admit the object
// unchanged. The scale subresource is left out under [ObjectSelector] and [MatchCondition], because the API server
// would try those on the Scale, which has no labels. It refuses the whole registration if one condition does not
// compile.
//
// Unknown fields survive a patch even in a list item that is moved or edited, unless the handler removes what holds
// them. Zero values are sent only inside what the handler adds. To control the patch exactly, mutate an Unstructured.
//
// # Registration
//
// The process repairs any drift of its two configurations, but keeps expressions that others add to a
// namespaceSelector, as AKS does. A handler whose CRD is missing is logged, and registered within about 5 s of the
// CRD's arrival.
//
//   - By Service, the registration outlives the process, and each handler's failure policy applies. On SIGTERM,
//     requests are served until none has come for 2 s, for at most 10 s.
//   - By URL, every handler is registered with failurePolicy Ignore, so that a killed process cannot block the cluster,
//     and the running process enforces failing closed itself. On SIGTERM its entries are removed.
//
// When replicas want different registrations, as in a rollout, the one that started last, or last changed a
// [Dynamic] registration, wins. An older one writes its own after 5 minutes, in case the newer one is gone, or at once
// when a URL is withdrawn.
//
// # Certificates
//
// The Secret PROCESS-certs holds the certificate authorities, under authorities.pem. Each replica signs its own serving
// certificate in memory, so a change of host name needs no write. An authority lasts a year, and gets a successor after
// eight months. A replica changes to the successor when that has been in the caBundle for a minute, and the old one
// stays there until it expires. Deleting or damaging the Secret starts the same rotation. To revoke an authority at
// once, stop every replica, delete the Secret and start them again.
//
// The server speaks TLS 1.2 and later. Knative's WEBHOOK_TLS_MIN_VERSION, WEBHOOK_TLS_MAX_VERSION,
// WEBHOOK_TLS_CIPHER_SUITES and WEBHOOK_TLS_CURVE_PREFERENCES change that.
//
// # Callers
//
// Each handler is served at a path that holds a token, and any other path gets a 404. The tokens come from token-key in
// the same Secret. To change them, put 32 new random bytes there; the old ones work for another minute. Whoever may
// read webhook configurations can read the tokens. The API server also shows a fail-closed handler's path to a client
// whose request could not reach it.
//
// With --webhook-client-ca, a caller also needs a client certificate from one of the CAs in that file, which may be
// replaced with no restart. An API server presents one only if its --admission-control-config-file names a kubeconfig
// for webhooks. Without one, it gets a 403 and applies the failure policy, which by URL is to admit. Conversions need no
// certificate, since an API server cannot be given one for them.
package admission
