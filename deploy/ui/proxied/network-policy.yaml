apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: raysync-ui
  namespace: raysync
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: raysync
  policyTypes: [Ingress]
  ingress:
    # The metrics and the webhook stay as open as they were.
    - ports:
        - {port: 9465}
    # A namespace for the proxy alone, since a pod from Git could give itself any label.
    - ports:
        - {port: 8270}
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: raysync-login
