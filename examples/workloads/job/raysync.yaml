# raysync leaves RayJobs alone until this file switches them on.
kinds: [RayJob]
