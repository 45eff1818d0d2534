# Has sync serve the web view. Add `components: [../ui]` to ../cluster-wide or ../single-namespace.
# The view has no login, so it listens on the pod's loopback, which only `kubectl port-forward` and a sidecar reach.
# To let a proxy reach it through the Service, add ../ui/proxied too: see docs/reference/web-view.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - service.yaml
patches:
  - path: deployment.yaml
    target: {kind: Deployment, name: raysync}
