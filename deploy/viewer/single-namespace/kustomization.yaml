# An account that can run `status`, `wait` and `ui` and reads no Secret, to go with ../../single-namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ray
resources:
  - rbac.yaml
