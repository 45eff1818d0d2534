# Pods are replaced when Git changes a ConfigMap or Secret that they read.
restartOnConfig: true
