"""raysync against its peers, as whole processes on one sandbox. See docs/reference/performance.md."""
