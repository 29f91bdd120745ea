// Package convert turns OAM, KubeVela, Crossplane and app.k8s.io documents into Trimtab's kinds.
package convert
