image: {tag: 2.53.0}
common:
  containerEnv: [{name: C, value: second}]
head:
  resources: {limits: {memory: 6Gi}}
  nodeSelector: {pool: large, zone: null}
worker:
  tolerations: []
additionalWorkerGroups:
  gpu: {maxReplicas: 3, labels: {size: large}}
