apiVersion: ray.io/v1
kind: RayCluster
metadata:
  labels:
    app.kubernetes.io/instance: scalars
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: ray-cluster-1.7.0
  name: scalars-kuberay
  namespace: ml
spec:
  enableInTreeAutoscaling: false
  headGroupSpec:
    rayStartParams:
      disable-usage-stats: "false"
      empty: ""
      fraction: "0.25"
      include-dashboard: "true"
      large: "999999"
      larger: "1e+06"
      max-worker-port: "19999"
      memory: "4000000000"
      object-store-memory: "1.5e+09"
      octal: "420"
      resources: '"{\"disk\": 1}"'
      temp-dir: /tmp/é
      tiny: "1e-05"
    serviceType: ClusterIP
    template:
      metadata:
        labels:
          app.kubernetes.io/instance: scalars
          app.kubernetes.io/managed-by: Helm
          helm.sh/chart: ray-cluster-1.7.0
      spec:
        containers:
        - image: example.com/trainer:1.1
          imagePullPolicy: IfNotPresent
          name: ray-head
          resources:
            limits:
              cpu: "1"
              memory: 5Gi
            requests:
              cpu: "1"
              memory: 5Gi
          volumeMounts:
          - mountPath: /tmp/ray
            name: log-volume
        volumes:
        - emptyDir: {}
          name: log-volume
  workerGroupSpecs:
  - groupName: workergroup
    maxReplicas: 5
    minReplicas: 1
    numOfHosts: 1
    replicas: 1
    template:
      metadata:
        labels:
          app.kubernetes.io/instance: scalars
          app.kubernetes.io/managed-by: Helm
          helm.sh/chart: ray-cluster-1.7.0
      spec:
        containers:
        - image: example.com/trainer:1.1
          imagePullPolicy: IfNotPresent
          name: ray-worker
          resources:
            limits:
              cpu: "1"
              memory: 1Gi
            requests:
              cpu: "1"
              memory: 1Gi
          volumeMounts:
          - mountPath: /tmp/ray
            name: log-volume
        volumes:
        - emptyDir: {}
          name: log-volume
