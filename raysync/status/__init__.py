"""Finds clusters and collects the evidence from which `health` judges them."""
