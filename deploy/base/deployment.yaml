apiVersion: apps/v1
kind: Deployment
metadata:
  name: raysync
  labels:
    app.kubernetes.io/name: raysync
spec:
  replicas: 2
  strategy:
    # With two nodes, a third pod would have nowhere to go.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: raysync
  template:
    metadata:
      labels:
        app.kubernetes.io/name: raysync
    spec:
      serviceAccountName: raysync
      priorityClassName: system-cluster-critical
      # A Service named raysync-something would otherwise set RAYSYNC_* variables, which are options.
      enableServiceLinks: false
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: raysync
      securityContext:
        # No user or group: the image names one, and OpenShift admits only those that it assigns.
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: raysync
          image: raysync
          args: [sync, "--listen=:9465", --log-format=json]
          envFrom:
            - configMapRef: {name: raysync}
          env:
            - {name: HOME, value: /tmp}
            - {name: XDG_CACHE_HOME, value: /var/cache}
            - name: RAYSYNC_CHART_LOGINS
              valueFrom:
                secretKeyRef: {name: raysync-charts, key: logins, optional: true}
            - name: RAYSYNC_GIT_USERNAME
              valueFrom:
                secretKeyRef: {name: raysync-git, key: username, optional: true}
            - name: RAYSYNC_GIT_PASSWORD
              valueFrom:
                secretKeyRef: {name: raysync-git, key: password, optional: true}
            - name: RAYSYNC_NOTIFY
              valueFrom:
                secretKeyRef: {name: raysync-notify, key: urls, optional: true}
            - name: RAYSYNC_WEBHOOK_SECRET
              valueFrom:
                secretKeyRef: {name: raysync-webhook, key: secret, optional: true}
            - name: GIT_SSH_COMMAND
              value: ssh -i /etc/raysync/git/identity -o UserKnownHostsFile=/etc/raysync/git/known_hosts
          ports:
            - {name: metrics, containerPort: 9465}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            # No CPU limit: a throttled leader would miss its renewals.
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: git, mountPath: /etc/raysync/git, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: cache, mountPath: /var/cache/raysync}
      volumes:
        - name: git
          secret: {secretName: raysync-git, optional: true, defaultMode: 0444}
        - name: tmp
          emptyDir: {}
        - name: cache
          # raysync keeps it under 1.5 GiB. The rest is for a fetch under way, since a pod that passes this is evicted.
          emptyDir: {sizeLimit: 4Gi}
