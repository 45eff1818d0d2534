"""Decisions about a cluster whose pods are scheduled together, by YuniKorn or Volcano."""
