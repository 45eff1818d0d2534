# Only the overlays are applied.
resources:
  - cluster.yaml
