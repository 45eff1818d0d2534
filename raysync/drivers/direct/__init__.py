"""The direct driver: raysync itself creates and deletes the pods and Services."""
