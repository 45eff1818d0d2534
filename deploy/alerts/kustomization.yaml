# Needs the Prometheus Operator's CRDs, so neither form includes it. docs/reference/alerts.md also covers a plain Prometheus.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: raysync # Where sync runs: ray, in the single-namespace form.
resources:
  - pod-monitor.yaml
  - rules.yaml
