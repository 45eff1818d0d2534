apiVersion: ray.io/v1
kind: RayCluster
metadata:
  labels:
    app.kubernetes.io/instance: head-only
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: ray-cluster-1.7.0
  name: head-only-ray-cluster
  namespace: ml
spec:
  headGroupSpec:
    serviceType: ClusterIP
    template:
      metadata:
        labels:
          app.kubernetes.io/instance: head-only
          app.kubernetes.io/managed-by: Helm
          helm.sh/chart: ray-cluster-1.7.0
      spec:
        containers:
        - image: rayproject/ray:2.52.0
          imagePullPolicy: IfNotPresent
          name: ray-head
          resources:
            limits:
              cpu: "1"
              memory: 5Gi
            requests:
              cpu: "1"
              memory: 5Gi
  workerGroupSpecs: null
