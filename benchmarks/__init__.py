"""raysync against its peers, as whole processes on one sandbox. See docs/performance.md."""
