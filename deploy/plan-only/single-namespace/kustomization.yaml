# An account that can plan and cannot write, to go with ../../single-namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ray
resources:
  - rbac.yaml
