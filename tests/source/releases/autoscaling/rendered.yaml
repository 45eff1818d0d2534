apiVersion: ray.io/v1
kind: RayCluster
metadata:
  annotations:
    team: search
  labels:
    app.kubernetes.io/instance: autoscaling
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: ray-cluster-1.7.0
  name: autoscaling
  namespace: ml
spec:
  autoscalerOptions:
    env:
    - name: AUTOSCALER_UPDATE_INTERVAL_S
      value: "2"
    idleTimeoutSeconds: 0
    resources:
      limits:
        cpu: "0.5"
        memory: 512Mi
      requests:
        cpu: 250m
        memory: 256Mi
    upscalingMode: Conservative
    version: v2
  enableInTreeAutoscaling: true
  headGroupSpec:
    serviceType: ClusterIP
    template:
      metadata:
        labels:
          app.kubernetes.io/instance: autoscaling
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
  rayVersion: 2.52.0
  workerGroupSpecs:
  - groupName: workergroup
    maxReplicas: 1000000
    minReplicas: 0
    numOfHosts: 1
    replicas: 0
    template:
      metadata:
        labels:
          app.kubernetes.io/instance: autoscaling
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
  - groupName: smallGroup
    maxReplicas: 5
    minReplicas: 0
    numOfHosts: 1
    replicas: 0
    template:
      metadata:
        labels:
          app.kubernetes.io/instance: autoscaling
          app.kubernetes.io/managed-by: Helm
          helm.sh/chart: ray-cluster-1.7.0
      spec:
        containers:
        - image: rayproject/ray:2.52.0
          imagePullPolicy: IfNotPresent
          name: ray-worker
          resources:
            limits:
              cpu: 2
              memory: 1Gi
            requests:
              cpu: 1
              memory: 1Gi
          volumeMounts:
          - mountPath: /tmp/ray
            name: log-volume
        volumes:
        - emptyDir: {}
          name: log-volume
