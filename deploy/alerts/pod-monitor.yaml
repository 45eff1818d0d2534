apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: raysync
  labels:
    app.kubernetes.io/name: raysync
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: raysync
  podMetricsEndpoints:
    - {port: metrics, interval: 30s}
