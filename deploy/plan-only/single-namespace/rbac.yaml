apiVersion: v1
kind: ServiceAccount
metadata:
  name: raysync-plan
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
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
  # A UID tells this Kubernetes cluster from others, for pins and saved plans. A Role reaches only its own namespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: raysync-plan
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: raysync-plan}
subjects:
  - {kind: ServiceAccount, name: raysync-plan}
