"""How a change to a ConfigMap or Secret in Git reaches the pods of a cluster that asks for that."""
