"""The local search over node orders, and its cache of parent sets."""
