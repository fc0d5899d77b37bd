"""The local searches over node orderings, and the cache of scored parent sets."""
