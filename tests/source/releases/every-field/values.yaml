imagePullSecrets: [{name: registry}]
service: {type: NodePort}
common:
  containerEnv: [{name: SITE, value: "on"}]
head: &pod
  image: {repository: example.com/ml/ray, tag: 2.52.0-py311, pullPolicy: Always}
  labels: {tier: batch}
  annotations: {example.com/note: "two\nlines\n"}
  initContainers: [{name: warm, image: "busybox:1.36", command: [sh, -c, "echo: ready"]}]
  sidecarContainers: [{name: logs, image: "busybox:1.36", volumeMounts: [{name: data, mountPath: /data}]}]
  command: [/bin/bash, -c]
  args: ["ulimit -n 65536"]
  containerEnv: [{name: SHIFT, value: "12:30"}]
  envFrom: [{configMapRef: {name: settings, optional: true}}]
  ports: [{name: extra, containerPort: 9000}]
  lifecycle: {preStop: {exec: {command: [ray, stop]}}}
  securityContext: {allowPrivilegeEscalation: false}
  podSecurityContext: {runAsUser: 1000660000, fsGroup: 100}
  resources:
    claims: [{name: gpu}]
    limits: {cpu: 2, memory: 8000000000}
  resourceClaims: [{name: gpu, resourceClaimTemplateName: one-gpu}]
  volumes: [{name: data, emptyDir: {medium: Memory}}]
  volumeMounts: [{name: data, mountPath: /data}]
  dnsConfig: {options: [{name: ndots, value: "1"}]}
  nodeSelector: {pool: ray}
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 1, preference: {matchExpressions: [{key: spot, operator: DoesNotExist}]}}
  tolerations: [{operator: Exists}]
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]
  priorityClassName: high
  priority: 1000000
  restartPolicy: Never
  runtimeClassName: nvidia
  serviceAccountName: ray
worker: *pod
additionalWorkerGroups:
  other: {<<: *pod, replicas: 2, numOfHosts: 2}
