// Package webhook runs Knative's defaulting, validation, ConfigMap, binding and conversion webhooks in a Trimtab process
// or a table, with their constructors unchanged. The process provides the certificates and the registration, so
// Knative's certificates controller and the webhook configurations of the old manifests are not needed.
//
// It is a package of its own because linking Knative's webhooks makes every process and test need SYSTEM_NAMESPACE.
// sharedmain.Main sets that. In a test, set it to the table's Options.Namespace.
package webhook
