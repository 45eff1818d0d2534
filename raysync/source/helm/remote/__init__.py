"""Fetches charts from chart repositories and OCI registries.

`helm pull` is not used: it takes an archive from wherever an index points, of any size, and does not check its digest.
"""
