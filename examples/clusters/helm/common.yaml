# What every release shares.
image:
  repository: rayproject/ray
  tag: 2.52.0
head:
  rayStartParams:
    num-cpus: 0
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 4Gi}
