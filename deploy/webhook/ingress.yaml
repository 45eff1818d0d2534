# Lets the Git server reach /webhook, and nothing else on sync's port. Name your host and its certificate, then apply
# this in the namespace where sync runs: see docs/reference/sync.md.
apiVersion: v1
kind: Service
metadata:
  name: raysync-webhook
spec:
  selector:
    app.kubernetes.io/name: raysync
  ports:
    - {name: http, port: 80, targetPort: metrics}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: raysync-webhook
spec:
  tls:
    - hosts: [raysync.example.com]
      secretName: raysync-webhook-tls
  rules:
    - host: raysync.example.com
      http:
        paths:
          # The same port serves /metrics and the probes, which ask for no secret.
          - path: /webhook
            pathType: Exact
            backend:
              service:
                name: raysync-webhook
                port: {name: http}
