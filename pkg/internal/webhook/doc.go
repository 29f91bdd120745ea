// Package webhook serves admission hooks and CRD converters over TLS, and keeps their certificates and their
// registration up to date.
//
//   - A hook that is unready, slow or broken gets its failure policy and blocks no other.
//   - A hook answers only a caller that knows its registered path, which holds a secret token.
//   - Replicas share certificate authorities through one Secret, and none changes to a new authority before the API
//     server trusts it.
//   - The Secret, the two webhook configurations and the converters' CRDs are watched by name, repaired when they
//     drift, and not written when they are right.
package webhook
