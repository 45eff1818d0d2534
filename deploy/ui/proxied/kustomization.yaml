# Opens the web view to an authenticating proxy. Add it after ../ui, and put your host name in deployment.yaml.
# If the cluster's network does not enforce NetworkPolicies, every pod can then read the view.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - network-policy.yaml
patches:
  - path: deployment.yaml
    target: {kind: Deployment, name: raysync}
