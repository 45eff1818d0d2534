"""One file for each family of reasons why a cluster is not up."""
