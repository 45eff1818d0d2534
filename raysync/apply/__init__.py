"""Makes plans from a live cluster and runs their steps. `plan`, `apply` and `sync` all take this path."""
