# A job that needs no network and no image of its own. It needs the KubeRay operator.
#
#   raysync apply examples/workloads/job --wait
#
# It runs once. An edit to the RayJob runs it again, and so does `raysync rerun primes`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: primes-code
data:
  primes.py: |
    import math
    import os

    import ray

    SHARDS = 8


    @ray.remote
    def count_primes(numbers):
        return sum(all(each % divisor for divisor in range(2, math.isqrt(each) + 1)) for each in numbers)


    limit = int(os.environ["LIMIT"])
    counts = ray.get([count_primes.remote(range(2 + shard, limit, SHARDS)) for shard in range(SHARDS)])
    print(f"There are {sum(counts)} primes below {limit}.")
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: primes
spec:
  entrypoint: python /opt/primes/primes.py
  runtimeEnvYAML: |
    env_vars:
      LIMIT: "100000"
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 60
  rayClusterSpec:
    rayVersion: "2.52.0"
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          containers:
            # Only the head needs the code. Ray sends the function to the workers.
            - name: ray-head
              image: rayproject/ray:2.52.0
              resources:
                requests: {cpu: 250m, memory: 2Gi}
                limits: {cpu: "2", memory: 4Gi}
              volumeMounts:
                - {name: code, mountPath: /opt/primes}
          volumes:
            - name: code
              configMap: {name: primes-code}
    workerGroupSpecs:
      - groupName: workers
        replicas: 1
        template:
          spec:
            containers:
              - name: ray-worker
                image: rayproject/ray:2.52.0
                resources:
                  requests: {cpu: 250m, memory: 512Mi}
                  limits: {cpu: "1", memory: 1Gi}
