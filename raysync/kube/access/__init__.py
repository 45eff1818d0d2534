"""Which server to reach, by which way and as whom: as kubectl does, but see docs/reference/connecting.md."""
