- id: raysync-validate
  name: Validate Ray clusters
  description: Checks RayCluster manifests, Helm values and kustomizations, with no cluster.
  entry: raysync validate
  language: python
  # A patch or a values file means nothing by itself, and deleting a file can break another. So whole folders are
  # checked: those in `args`, or the repository.
  pass_filenames: false
  always_run: true
