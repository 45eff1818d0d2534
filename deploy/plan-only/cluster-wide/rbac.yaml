apiVersion: v1
kind: ServiceAccount
metadata:
  name: raysync-plan
  namespace: raysync
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: raysync-plan
rules:
  - apiGroups: [""]
    resources: [pods, services, secrets, configmaps, serviceaccounts, persistentvolumeclaims]
    verbs: [get, list]
  # To ask Ray which workers are busy.
  - apiGroups: [""]
    resources: [pods/proxy]
    verbs: [get]
  - apiGroups: [""]
    resources: [resourcequotas, events]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list]
  - apiGroups: [ray.io]
    resources: [rayclusters]
    verbs: [get, list]
  # For a source that switches these kinds on.
  - apiGroups: [ray.io]
    resources: [rayservices, rayjobs]
    verbs: [get, list]
  # To see that the Job which submitted a RayJob's last run is gone.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list]
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [list]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [get, list]
---
# Repeat this in each namespace that holds clusters. Bound everywhere, the role would read every Secret there is.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: raysync-plan
  namespace: ray
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: raysync-plan}
subjects:
  - {kind: ServiceAccount, name: raysync-plan, namespace: raysync}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: raysync-plan-state
  namespace: raysync-state
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: raysync-plan-state
  namespace: raysync-state
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: raysync-plan-state}
subjects:
  - {kind: ServiceAccount, name: raysync-plan, namespace: raysync}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: raysync-plan-nodes
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  # A UID tells this Kubernetes cluster from others, for pins and saved plans.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: raysync-plan-nodes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: raysync-plan-nodes}
subjects:
  - {kind: ServiceAccount, name: raysync-plan, namespace: raysync}
