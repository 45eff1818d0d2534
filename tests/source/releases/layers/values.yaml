common:
  containerEnv: [{name: A, value: first}, {name: B, value: first}]
head:
  resources: {limits: null}
  nodeSelector: {pool: small, zone: a}
worker:
  replicas: 2
  tolerations: [{key: first, operator: Exists}]
additionalWorkerGroups:
  gpu: {replicas: 1, labels: {kind: gpu}}
