"""What exists in Kubernetes, as plain values: pods, records and snapshots. No I/O."""
