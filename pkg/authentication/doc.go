// Package authentication makes the webhooks with which an API server authenticates bearer tokens.
//
// Kubernetes has no API to register one. The cluster's operator names it in the API server's
// --authentication-token-webhook-config-file, with the CA of a certificate that you supply. So a process serves its
// authenticators apart from its admission handlers: at https://ADDRESS/NAME, with --authentication-address and
// --authentication-cert-dir. Add --webhook-client-ca, or anyone who can reach the port can try tokens.
//
//   - Both v1 and v1beta1 TokenReviews are answered.
//   - An error, a panic or an unsynced cache authenticates nobody. It is an HTTP error, so the API server does not
//     cache it as a rejection.
//   - The framework neither logs a token nor sends it back.
package authentication
