"""The web view: a read-only server over one shared copy of the fleet."""
