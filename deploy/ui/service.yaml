apiVersion: v1
kind: Service
metadata:
  name: raysync-ui
  namespace: raysync
spec:
  selector:
    app.kubernetes.io/name: raysync
  # Each replica has its own cache, and a page should not switch between them.
  sessionAffinity: ClientIP
  ports:
    - {name: http, port: 8270, targetPort: ui}
