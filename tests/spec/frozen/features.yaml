# Each cluster-level field that reaches a pod, and spellings that the canonical form rewrites or drops.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: guarded
  annotations:
    raysync.dev/cluster-domain: corp.example
    raysync.dev/wait-gcs-ready: "false"
    ray.io/overwrite-container-cmd: "true"
spec:
  rayVersion: "2.53.0"
  authOptions: {mode: token, secretName: ray-token}
  gcsFaultToleranceOptions:
    backend: redis
    redisAddress: redis:6379
    redisPassword: {valueFrom: {secretKeyRef: {name: redis, key: password}}}
  headGroupSpec:
    rayStartParams: {port: 6380, include-dashboard: true}
    headService: {metadata: {name: front}}
    template:
      metadata: {annotations: {note: café}}
      spec:
        hostNetwork: false
        volumes: [{name: scratch, emptyDir: {}}]
        containers:
          - name: ray
            image: rayproject/ray:2.53.0
            command: [bash, -c, $KUBERAY_GEN_RAY_START_CMD]
            ports: [{containerPort: 6380, protocol: TCP}]
            env: [{name: EMPTY, value: ""}]
            volumeMounts: [{name: scratch, mountPath: /scratch, readOnly: false}]
            resources: {limits: {cpu: 0.5, memory: 1.5Gi, ephemeral-storage: 1e9}}
  workerGroupSpecs:
    - groupName: Slice
      numOfHosts: 2
      labels: {zone: a}
      resources: {licence: "2"}
      template:
        spec:
          containers: [{name: ray, image: "rayproject/ray:2.53.0", command: [bash, -c, $KUBERAY_GEN_RAY_START_CMD]}]
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: operated
  labels: {yunikorn.apache.org/queue: root.ml}
  annotations: {raysync.dev/batch-scheduler: yunikorn, ray.io/ft-enabled: "true", ray.io/external-storage-namespace: ml}
spec:
  enableInTreeAutoscaling: true
  autoscalerOptions: {version: v2, idleTimeoutSeconds: 30}
  tlsOptions: {enabled: true}
  headGroupSpec:
    template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.52.0"}]}}
  workerGroupSpecs:
    - groupName: workers
      template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.52.0"}]}}
