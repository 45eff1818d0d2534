apiVersion: ray.io/v1
kind: RayCluster
metadata:
  labels:
    app.kubernetes.io/instance: layers
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: ray-cluster-1.7.0
  name: layers-kuberay
  namespace: ml
spec:
  headGroupSpec:
    serviceType: ClusterIP
    template:
      metadata:
        labels:
          app.kubernetes.io/instance: layers
          app.kubernetes.io/managed-by: Helm
          helm.sh/chart: ray-cluster-1.7.0
      spec:
        containers:
        - env:
          - name: C
            value: second
          image: rayproject/ray:2.53.0
          imagePullPolicy: IfNotPresent
          name: ray-head
          resources:
            limits:
              cpu: "1"
              memory: 6Gi
            requests:
              cpu: "1"
              memory: 5Gi
          volumeMounts:
          - mountPath: /tmp/ray
            name: log-volume
        nodeSelector:
          pool: large
          zone: null
        volumes:
        - emptyDir: {}
          name: log-volume
  workerGroupSpecs:
  - groupName: workergroup
    maxReplicas: 5
    minReplicas: 1
    numOfHosts: 1
    replicas: 2
    template:
      metadata:
        labels:
          app.kubernetes.io/instance: layers
          app.kubernetes.io/managed-by: Helm
          helm.sh/chart: ray-cluster-1.7.0
      spec:
        containers:
        - env:
          - name: C
            value: second
          image: rayproject/ray:2.53.0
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
  - groupName: gpu
    maxReplicas: 3
    minReplicas: 0
    numOfHosts: 1
    replicas: 1
    template:
      metadata:
        labels:
          app.kubernetes.io/instance: layers
          app.kubernetes.io/managed-by: Helm
          helm.sh/chart: ray-cluster-1.7.0
          kind: gpu
          size: large
      spec:
        containers:
        - env:
          - name: C
            value: second
          image: rayproject/ray:2.53.0
          imagePullPolicy: IfNotPresent
          name: ray-worker
          resources:
            limits:
              cpu: "1"
              memory: 1Gi
            requests:
              cpu: "1"
              memory: 1Gi
