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
            - {name: RAYSYNC_UI_LISTEN, value: ":8270"}
            # The names in the viewers' address, separated by spaces.
            - {name: RAYSYNC_UI_ALLOW_HOST, value: raysync.example.com}
