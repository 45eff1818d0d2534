apiVersion: ray.io/v1
kind: RayCluster
metadata:
  labels:
    app.kubernetes.io/instance: every-field
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: ray-cluster-1.7.0
  name: every-field-kuberay
  namespace: ml
spec:
  headGroupSpec:
    serviceType: NodePort
    template:
      metadata:
        annotations:
          example.com/note: |
            two
            lines
        labels:
          app.kubernetes.io/instance: every-field
          app.kubernetes.io/managed-by: Helm
          helm.sh/chart: ray-cluster-1.7.0
          tier: batch
      spec:
        affinity:
          nodeAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
            - preference:
                matchExpressions:
                - key: spot
                  operator: DoesNotExist
              weight: 1
        containers:
        - args:
          - ulimit -n 65536
          command:
          - /bin/bash
          - -c
          env:
          - name: SITE
            value: "on"
          - name: SHIFT
            value: "12:30"
          envFrom:
          - configMapRef:
              name: settings
              optional: true
          image: example.com/ml/ray:2.52.0-py311
          imagePullPolicy: Always
          lifecycle:
            preStop:
              exec:
                command:
                - ray
                - stop
          name: ray-head
          ports:
          - containerPort: 9000
            name: extra
          resources:
            claims:
            - name: gpu
            limits:
              cpu: 2
              memory: 8000000000
            requests:
              cpu: "1"
              memory: 5Gi
          securityContext:
            allowPrivilegeEscalation: false
          volumeMounts:
          - mountPath: /data
            name: data
        - image: busybox:1.36
          name: logs
          volumeMounts:
          - mountPath: /data
            name: data
        dnsConfig:
          options:
          - name: ndots
            value: "1"
        imagePullSecrets:
        - name: registry
        initContainers:
        - command:
          - sh
          - -c
          - 'echo: ready'
          image: busybox:1.36
          name: warm
        nodeSelector:
          pool: ray
        priority: 1000000
        priorityClassName: high
        resourceClaims:
        - name: gpu
          resourceClaimTemplateName: one-gpu
        restartPolicy: Never
        runtimeClassName: nvidia
        securityContext:
          fsGroup: 100
          runAsUser: 1000660000
        serviceAccountName: ray
        tolerations:
        - operator: Exists
        topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: zone
          whenUnsatisfiable: ScheduleAnyway
        volumes:
        - emptyDir:
            medium: Memory
          name: data
  workerGroupSpecs:
  - groupName: workergroup
    maxReplicas: 5
    minReplicas: 1
    numOfHosts: 1
    replicas: 1
    template:
      metadata:
        annotations:
          example.com/note: |
            two
            lines
        labels:
          app.kubernetes.io/instance: every-field
          app.kubernetes.io/managed-by: Helm
          helm.sh/chart: ray-cluster-1.7.0
          tier: batch
      spec:
        affinity:
          nodeAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
            - preference:
                matchExpressions:
                - key: spot
                  operator: DoesNotExist
              weight: 1
        containers:
        - args:
          - ulimit -n 65536
          command:
          - /bin/bash
          - -c
          env:
          - name: SITE
            value: "on"
          - name: SHIFT
            value: "12:30"
          envFrom:
          - configMapRef:
              name: settings
              optional: true
          image: example.com/ml/ray:2.52.0-py311
          imagePullPolicy: Always
          lifecycle:
            preStop:
              exec:
                command:
                - ray
                - stop
          name: ray-worker
          ports:
          - containerPort: 9000
            name: extra
          resources:
            claims:
            - name: gpu
            limits:
              cpu: 2
              memory: 8000000000
            requests:
              cpu: "1"
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
          volumeMounts:
          - mountPath: /data
            name: data
        - image: busybox:1.36
          name: logs
          volumeMounts:
          - mountPath: /data
            name: data
        dnsConfig:
          options:
          - name: ndots
            value: "1"
        imagePullSecrets:
        - name: registry
        initContainers:
        - command:
          - sh
          - -c
          - 'echo: ready'
          image: busybox:1.36
          name: warm
        nodeSelector:
          pool: ray
        priority: 1000000
        priorityClassName: high
        resourceClaims:
        - name: gpu
          resourceClaimTemplateName: one-gpu
        restartPolicy: Never
        runtimeClassName: nvidia
        securityContext:
          fsGroup: 100
          runAsUser: 1000660000
        serviceAccountName: ray
        tolerations:
        - operator: Exists
        topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: zone
          whenUnsatisfiable: ScheduleAnyway
        volumes:
        - emptyDir:
            medium: Memory
          name: data
  - groupName: other
    maxReplicas: 2147483647
    minReplicas: 0
    numOfHosts: 2
    replicas: 2
    template:
      metadata:
        annotations:
          example.com/note: |
            two
            lines
        labels:
          app.kubernetes.io/instance: every-field
          app.kubernetes.io/managed-by: Helm
          helm.sh/chart: ray-cluster-1.7.0
          tier: batch
      spec:
        affinity:
          nodeAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
            - preference:
                matchExpressions:
                - key: spot
                  operator: DoesNotExist
              weight: 1
        containers:
        - args:
          - ulimit -n 65536
          command:
          - /bin/bash
          - -c
          env:
          - name: SITE
            value: "on"
          - name: SHIFT
            value: "12:30"
          envFrom:
          - configMapRef:
              name: settings
              optional: true
          image: example.com/ml/ray:2.52.0-py311
          imagePullPolicy: Always
          lifecycle:
            preStop:
              exec:
                command:
                - ray
                - stop
          name: ray-worker
          ports:
          - containerPort: 9000
            name: extra
          resources:
            claims:
            - name: gpu
            limits:
              cpu: 2
              memory: 8000000000
          securityContext:
            allowPrivilegeEscalation: false
          volumeMounts:
          - mountPath: /data
            name: data
        - image: busybox:1.36
          name: logs
          volumeMounts:
          - mountPath: /data
            name: data
        dnsConfig:
          options:
          - name: ndots
            value: "1"
        imagePullSecrets:
        - name: registry
        initContainers:
        - command:
          - sh
          - -c
          - 'echo: ready'
          image: busybox:1.36
          name: warm
        nodeSelector:
          pool: ray
        priority: 1000000
        priorityClassName: high
        resourceClaims:
        - name: gpu
          resourceClaimTemplateName: one-gpu
        restartPolicy: Never
        runtimeClassName: nvidia
        securityContext:
          fsGroup: 100
          runAsUser: 1000660000
        serviceAccountName: ray
        tolerations:
        - operator: Exists
        topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: zone
          whenUnsatisfiable: ScheduleAnyway
        volumes:
        - emptyDir:
            medium: Memory
          name: data
