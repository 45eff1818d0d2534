apiVersion: apps/v1
kind: Deployment
metadata:
  name: raysync
spec:
  template:
    spec:
      containers:
        - name: raysync
          env:
            - {name: RAYSYNC_UI, value: "true"}
          ports:
            - {name: ui, containerPort: 8270}
          resources:
            # Twice the base's, since the view is a second process with its own copy of the fleet.
            requests: {memory: 512Mi}
            limits: {memory: 2Gi}
