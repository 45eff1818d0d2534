"""Checks on a RayService or RayJob, by the rules of KubeRay 1.7 and of Ray."""
