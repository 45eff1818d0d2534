"""`apply` in a loop: triggers, leadership, probes, logs and metrics."""
