apiVersion: v1
kind: ServiceAccount
metadata:
  name: raysync-viewer
  namespace: raysync
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: raysync-viewer
rules:
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [get, list, watch]
  - apiGroups: [ray.io]
    resources: [rayclusters, rayservices, rayjobs]
    verbs: [get, list, watch]
  # To say why a pod does not start.
  - apiGroups: [""]
    resources: [events, resourcequotas, limitranges]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: raysync-viewer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: raysync-viewer}
subjects:
  - {kind: ServiceAccount, name: raysync-viewer, namespace: raysync}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: raysync-viewer
  namespace: raysync-state
rules:
  # The app's state, and whether sync runs. `raysync wait` needs nothing else. `raysync ui` watches them.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: raysync-viewer
  namespace: raysync-state
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: raysync-viewer}
subjects:
  - {kind: ServiceAccount, name: raysync-viewer, namespace: raysync}
