"""A template -> a head or worker pod. Each file adds one part of it."""
