# raysync leaves RayServices alone until this file switches them on.
kinds: [RayService]
