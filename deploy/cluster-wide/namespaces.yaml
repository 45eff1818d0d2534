# Sync's pods, account and Git credentials. Never allow sync to write here: a pod from Git could use all three.
apiVersion: v1
kind: Namespace
metadata:
  name: raysync
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# The Lease and the records. They are kept apart, as whoever plans must read this namespace's Secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: raysync-state
