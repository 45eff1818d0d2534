"""The controller run for ever, by whichever replica holds the Lease, with probes, logs and metrics."""
