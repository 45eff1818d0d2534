# Starts whole or not at all, so that half a cluster never holds GPUs and does no work. Needs YuniKorn.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: gang
  labels:
    yunikorn.apache.org/queue: root.default
  annotations:
    raysync.dev/batch-scheduler: yunikorn
    # After this long the gang lets go of the room that it has reserved, and queues again.
    raysync.dev/gang-timeout: 10m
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
              limits: {cpu: "2", memory: 8Gi}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 4
      template:
        spec:
          containers:
            - name: ray-worker
              image: rayproject/ray:2.52.0-gpu
              resources:
                limits: {cpu: "8", memory: 64Gi, nvidia.com/gpu: 4}
