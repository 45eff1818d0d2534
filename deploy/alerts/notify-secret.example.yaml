# The receivers of `sync --notify`. Each URL is a password: fill this in outside Git, apply it, and restart sync.
apiVersion: v1
kind: Secret
metadata:
  name: raysync-notify
  namespace: raysync # Where sync runs.
stringData:
  urls: |
    slack://TOKEN_A/TOKEN_B/TOKEN_C
    discord://WEBHOOK_ID/WEBHOOK_TOKEN
