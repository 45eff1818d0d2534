apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: raysync
spec:
  maxUnavailable: 1
  # A broken replica must not hold up the drain of its broken node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: raysync
