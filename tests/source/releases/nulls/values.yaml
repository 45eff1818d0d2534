image: {pullPolicy: null}
service: {type: null}
head:
  resources: {limits: {cpu: null}, requests: null}
  volumes: null
  volumeMounts: null
  rayStartParams: {num-cpus: null}
worker: {resources: null, minReplicas: null, maxReplicas: null}
additionalWorkerGroups:
  smallGroup: null
