"""Which server to reach, by which way and as whom. The rules are kubectl's; docs/connecting.md lists the exceptions."""
