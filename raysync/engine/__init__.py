"""The one controller that `apply` and `sync` run, with its queue, informers, lookups and executor."""
