"""Works out an app's state from what the controller tells, and keeps it in Kubernetes."""
