"""What is known about the arcs before the search: constraints, tiers and identities."""
