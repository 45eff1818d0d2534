"""Works out the raysync.yaml for a folder that other tools have been deploying."""
