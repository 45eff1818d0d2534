"""Folders with a kustomization -> what kustomize builds from them, given a copy of only the files they name."""
