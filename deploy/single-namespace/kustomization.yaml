# Sync runs beside its clusters, in one namespace that must exist, and has no permission outside it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ray
resources:
  - rbac.yaml
  - ../base
images:
  - name: raysync
    newName: raysync # Where you pushed the image.
    newTag: 0.2.0
configMapGenerator:
  - name: raysync
    literals:
      - RAYSYNC_SOURCE=https://git.example.com/ml/infra.git
      - RAYSYNC_REF=main
      - RAYSYNC_PATH=clusters
      - RAYSYNC_APP=default
