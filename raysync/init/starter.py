"""The cluster that an empty folder is given."""

FILE = "cluster.yaml"
TEXT = """\
# A small Ray cluster to start from. Edit it, and run `raysync plan` on this folder to see what that changes.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: starter
spec:
  rayVersion: "2.52.0"
  headGroupSpec:
    rayStartParams:
      # Keeps tasks off the head.
      num-cpus: "0"
    template:
      spec:
        containers:
          - name: ray-head
            image: rayproject/ray:2.52.0
            resources:
              requests: {cpu: 500m, memory: 2Gi}
              limits: {cpu: "2", memory: 4Gi}
  workerGroupSpecs:
    - groupName: workers
      replicas: 1
      minReplicas: 0
      maxReplicas: 4
      template:
        spec:
          containers:
            - name: ray-worker
              image: rayproject/ray:2.52.0
              resources:
                requests: {cpu: 500m, memory: 1Gi}
                limits: {cpu: "1", memory: 2Gi}
"""
