# Releases of KubeRay's ray-cluster chart. Helm itself is not needed.
releases:
  - name: analytics
    values: [common.yaml, analytics.yaml]
