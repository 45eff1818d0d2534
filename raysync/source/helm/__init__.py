"""Values for KubeRay's ray-cluster chart -> the RayCluster that Helm would render from them."""
