apiVersion: ray.io/v1
kind: RayCluster
metadata:
  labels:
    app.kubernetes.io/instance: nulls
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: ray-cluster-1.7.0
  name: nulls-kuberay
  namespace: ml
spec:
  headGroupSpec:
    rayStartParams:
      num-cpus: null
    template:
      metadata:
        labels:
          app.kubernetes.io/instance: nulls
          app.kubernetes.io/managed-by: Helm
          helm.sh/chart: ray-cluster-1.7.0
      spec:
        containers:
        - image: rayproject/ray:2.52.0
          imagePullPolicy: null
          name: ray-head
          resources:
            limits:
              memory: 5Gi
  workerGroupSpecs:
  - groupName: workergroup
    maxReplicas: 2147483647
    minReplicas: 0
    numOfHosts: 1
    replicas: 1
    template:
      metadata:
        labels:
          app.kubernetes.io/instance: nulls
          app.kubernetes.io/managed-by: Helm
          helm.sh/chart: ray-cluster-1.7.0
      spec:
        containers:
        - image: rayproject/ray:2.52.0
          imagePullPolicy: null
          name: ray-worker
          volumeMounts:
          - mountPath: /tmp/ray
            name: log-volume
        volumes:
        - emptyDir: {}
          name: log-volume
