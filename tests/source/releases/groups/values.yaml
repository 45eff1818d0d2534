worker: {disabled: true}
additionalWorkerGroups:
  zebra: {replicas: 1}
  Upper: {replicas: "2", minReplicas: "1", maxReplicas: 0, numOfHosts: 0}
  group10: {minReplicas: 1, resources: {}}
  group9:
    replicas: 1
    image: {repository: rayproject/ray, tag: 2.52.0-gpu}
    resources: {limits: {nvidia.com/gpu: 1}}
  parked: {disabled: "false", replicas: 3}
  smallGroup: {replicas: 2}
