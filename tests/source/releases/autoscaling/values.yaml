nameOverride: scaling
annotations: {team: search}
head:
  rayVersion: 2.52.0
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    upscalingMode: Conservative
    idleTimeoutSeconds: 0
    env: [{name: AUTOSCALER_UPDATE_INTERVAL_S, value: "2"}]
    resources:
      requests: {cpu: 250m, memory: 256Mi}
      limits: {cpu: "0.5", memory: 512Mi}
worker: {replicas: 0, minReplicas: 0, maxReplicas: 1000000}
additionalWorkerGroups:
  smallGroup: {disabled: false, resources: {limits: {cpu: 2}}}
