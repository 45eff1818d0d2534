"""Releases of any chart but the built-in one -> what the real `helm template` renders from them."""
