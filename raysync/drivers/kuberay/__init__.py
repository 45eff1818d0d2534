"""The kuberay driver: the operator makes pods from the RayCluster that raysync writes, and raysync retires them."""
