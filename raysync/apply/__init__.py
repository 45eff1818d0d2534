"""The controller run once: under the Lease, within the plan that was shown, until everything has settled."""
