# Merged over common.yaml and the chart's defaults. The cluster is named analytics-kuberay, as Helm names it.
worker:
  groupName: general
  replicas: 2
additionalWorkerGroups:
  large:
    replicas: 1
    maxReplicas: 4
    resources:
      limits: {cpu: 2, memory: 8Gi}
