apiVersion: ray.io/v1
kind: RayCluster
metadata:
  labels:
    app.kubernetes.io/instance: my-kuberay-ft
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: ray-cluster-1.7.0
  name: my-kuberay-ft
  namespace: ml
spec:
  gcsFaultToleranceOptions:
    externalStorageNamespace: "2024"
    redisAddress: redis:6379
    redisPassword:
      valueFrom:
        secretKeyRef:
          key: password
          name: redis
    redisUsername:
      value: ray
  headGroupSpec:
    headService:
      metadata:
        annotations:
          example.com/internal: "true"
        name: front-door
    serviceType: ClusterIP
    template:
      metadata:
        labels:
          app.kubernetes.io/instance: my-kuberay-ft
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
          app.kubernetes.io/instance: my-kuberay-ft
          app.kubernetes.io/managed-by: Helm
          helm.sh/chart: ray-cluster-1.7.0
      spec:
        containers:
        - image: rayproject/ray:2.52.0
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
