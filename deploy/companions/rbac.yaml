# An example of more permissions for sync in one namespace. Keep only the rules that your source needs.
# With deploy/single-namespace, the account's namespace is ray.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: raysync-companions
  namespace: ray
rules:
  # For pruneCompanions. Sync may already delete Secrets and Services.
  - apiGroups: [""]
    resources: [configmaps, serviceaccounts]
    verbs: [delete]
  # For kinds: [Ingress]. Any other kind needs the same verbs, and delete only for pruneCompanions.
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list, watch, create, patch, delete]
  # With --allow-kind Role --allow-kind RoleBinding. Without escalate and bind, sync can grant only what it holds.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: raysync-companions
  namespace: ray
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: raysync-companions}
subjects:
  - {kind: ServiceAccount, name: raysync, namespace: raysync}
---
# With --allow-kind Namespace. raysync creates by server-side apply, so RBAC can limit it to these names.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: raysync-namespaces
rules:
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [ray]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: raysync-namespaces
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: raysync-namespaces}
subjects:
  - {kind: ServiceAccount, name: raysync, namespace: raysync}
