// Package charts fetches the archives of Helm definitions, from HTTP repositories, OCI registries and ConfigMaps.
//
//   - No request goes to a host that the operator has not listed, whatever led there.
//   - Credentials go to the repository's own host alone, and what they fetched is served only to those who have them.
//   - An archive matches the digests of its definition and of its index or manifest.
//   - A revision gets the archive that it was made with, or none.
//   - No error quotes a reply or a credential.
//   - A [render.Error] needs a change of the definition or of what it names. Any other error may pass.
//
// # Fetching a chart
//
// The version must be exact, not a range, and match the archive's `Chart.yaml`. `chart-hosts` must list the
// repository's host, and any that its index, a redirect or a registry's token realm leads to. Listing `docker.io` also
// allows `registry-1.docker.io` and `auth.docker.io`. An `https` repository cannot lead to `http`. A registry is spoken
// to over TLS, unless it is on loopback and has no `ca.crt`. `HTTPS_PROXY` and `NO_PROXY` are honoured.
//
// Credentials go to the repository's own host and port, and over `https` to the token service that a registry names.
// Digests are checked, and provenance files and signatures are not. Of other Secrets and ConfigMaps, only those that
// definitions name are read.
//
// A fetch runs in the background for up to 2 minutes, and at most 4 run for one host. A failure is retried with
// backoff, at most every 5 seconds. Archives are cached in memory, up to 64 MiB.
//
// An edited ConfigMap makes a new revision at once, and a version that is published again does when it is next fetched.
// The controller keeps each archive in Secrets beside the definition for as long as a revision has it, even after the
// definition is deleted, and uses that copy while a repository is down. It deletes the copy within two hours of
// the last revision. A revision whose archive is neither there nor at its source fails with `InvalidChart`.
//
// An archive can have 4 MiB, and its contents, subcharts included, 32 MiB in 5,000 files of up to 5 MiB, with 5 levels
// of subcharts. `index.yaml` can have 64 MiB, and past 1 MiB must be JSON or block-style YAML, as `helm repo index`
// writes it. A registry's manifest can have 1 MiB, and an index 32 of them.
package charts
