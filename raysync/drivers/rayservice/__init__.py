"""What the KubeRay operator does with a RayService, and what raysync therefore writes and waits for."""
