# What both forms share. Apply ../cluster-wide or ../single-namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: raysync
resources:
  - deployment.yaml
  - disruption-budget.yaml
  - quota.yaml
