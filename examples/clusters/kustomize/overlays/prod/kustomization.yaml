resources:
  - ../../base
nameSuffix: -prod
patches:
  # A strategic merge patch would replace the whole list of groups, as kustomize does not know RayClusters.
  - target: {kind: RayCluster}
    patch: |
      - {op: replace, path: /spec/workerGroupSpecs/0/replicas, value: 3}
