"""From users' files to state codes."""
