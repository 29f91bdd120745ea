# Adds Trimtab's kinds to Kubernetes' own roles view, edit and admin. You can
# remove this file, and grant them yourself.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-view
  labels:
    app.kubernetes.io/name: trimtab
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [trimtab.dev]
  resources: [applicationdeployments, componentdefinitions, traitdefinitions, placements, targets]
  verbs: [get, list, watch]
---
# These kinds can hold the values of Secrets, which view may not read. Bind this
# role to whoever may see them all the same.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-view-sensitive
  labels:
    app.kubernetes.io/name: trimtab
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [trimtab.dev]
  resources: [applications, applicationbindings, remoteresources, storedrevisions]
  verbs: [get, list, watch]
---
# Whoever may write these can use every ServiceAccount and Secret of the
# namespace. So can edit already, through a Pod or by impersonation. No role may
# write a status, which the controllers trust.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-edit
  labels:
    app.kubernetes.io/name: trimtab
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [trimtab.dev]
  resources: [applications, applicationbindings, applicationdeployments, componentdefinitions, traitdefinitions, placements, remoteresources]
  verbs: [create, update, patch, delete, deletecollection]
---
# A Target has the controller connect to a host, from its own place in the
# network. Limit the hosts with target-hosts, in config-applications.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-admin
  labels:
    app.kubernetes.io/name: trimtab
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [trimtab.dev]
  resources: [targets]
  verbs: [create, update, patch, delete, deletecollection]
