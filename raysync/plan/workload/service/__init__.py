"""How a RayService compares with the clusters and Services that the operator has made for it."""
