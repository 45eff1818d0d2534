# GKE admits pods of this priority class only in a namespace that has a quota for it. Other pods are not counted.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: raysync-critical-pods
spec:
  hard: {pods: "1000"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}
