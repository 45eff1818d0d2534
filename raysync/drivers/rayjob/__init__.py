"""Runs a RayJob once for each spec, through the KubeRay operator."""
