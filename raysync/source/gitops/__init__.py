"""Reads the Helm releases that Flux's HelmReleases and Argo CD's Applications describe."""
