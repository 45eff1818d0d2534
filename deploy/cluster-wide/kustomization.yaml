# Sync runs in a namespace of its own, and writes to those named below, which must exist.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespaces.yaml
  - rbac.yaml
  - ../base
images:
  - name: raysync
    newName: raysync # Where you pushed the image.
    newTag: 0.2.0
configMapGenerator:
  - name: raysync
    namespace: raysync
    literals:
      - RAYSYNC_SOURCE=https://git.example.com/ml/infra.git
      - RAYSYNC_REF=main
      - RAYSYNC_PATH=clusters
      - RAYSYNC_APP=default
      - RAYSYNC_STATE_NAMESPACE=raysync-state
      - RAYSYNC_NAMESPACE=ray
      # Further namespaces, separated by spaces.
      - RAYSYNC_ALLOW_NAMESPACE=
