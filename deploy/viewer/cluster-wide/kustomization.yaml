# An account that can run `status`, `wait` and `ui` and reads no Secret, to go with ../../cluster-wide.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
