# CPU workers prepare data and GPU workers train. Editing one group replaces only that group's pods.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: training
spec:
  rayVersion: "2.52.0"
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
    template:
      spec:
        containers:
          - name: ray-head
            image: rayproject/ray:2.52.0
            resources:
              requests: {cpu: "2", memory: 8Gi}
              limits: {cpu: "2", memory: 8Gi}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 4
      minReplicas: 0
      maxReplicas: 16
      template:
        spec:
          containers:
            - name: ray-worker
              image: rayproject/ray:2.52.0
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
    - groupName: gpu
      replicas: 2
      minReplicas: 0
      maxReplicas: 8
      template:
        spec:
          nodeSelector:
            pool: gpu
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray-worker
              image: rayproject/ray:2.52.0-gpu
              resources:
                # Requests default to the limits, and Ray's CPU, GPU and memory figures are taken from them.
                limits: {cpu: "4", memory: 32Gi, nvidia.com/gpu: 1}
