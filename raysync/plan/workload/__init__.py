"""Plans a RayService or RayJob: what both kinds share. The rules of each kind are in `drivers`."""
