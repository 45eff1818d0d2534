apiVersion: v1
kind: ServiceAccount
metadata:
  name: raysync
  namespace: raysync
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: raysync
rules:
  - apiGroups: [""]
    resources: [pods, services, secrets]
    verbs: [get, list, watch, create, patch, delete]
  # Companions, which are never deleted.
  - apiGroups: [""]
    resources: [configmaps, serviceaccounts, persistentvolumeclaims]
    verbs: [get, list, watch, create, patch]
  # The proxy leads to Ray. Without it, every worker counts as idle.
  - apiGroups: [""]
    resources: [pods/proxy, pods/log]
    verbs: [get]
  # To have Ray drain a worker. It allows any command in any pod: see docs/reference/security.md.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  # For clusters with raysync.dev/protect-work.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create]
  - apiGroups: [""]
    resources: [resourcequotas, limitranges]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [ray.io]
    resources: [rayclusters]
    verbs: [get, list, watch, create, patch, delete]
  # For a source that switches these kinds on.
  - apiGroups: [ray.io]
    resources: [rayservices, rayjobs]
    verbs: [get, list, watch, create, patch, delete]
  # To see that the Job which submitted a RayJob's last run is gone.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  # For what the KubeRay operator makes once and never updates.
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [get, list, watch, patch]
  # The autoscaler's Role has this, and only someone who holds all of a Role may bind it.
  - apiGroups: [""]
    resources: [pods/resize]
    verbs: [patch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [get, list, watch, create, patch, delete]
  # To check that pods fit, and to see a cordon.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # A UID tells this Kubernetes cluster from others, for pins and saved plans.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: raysync
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: raysync}
subjects:
  - {kind: ServiceAccount, name: raysync, namespace: raysync}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: raysync-state
  namespace: raysync-state
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: raysync-state
  namespace: raysync-state
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: raysync-state}
subjects:
  - {kind: ServiceAccount, name: raysync, namespace: raysync}
