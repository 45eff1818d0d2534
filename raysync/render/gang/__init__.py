"""The metadata by which YuniKorn and Volcano learn of a gang."""
