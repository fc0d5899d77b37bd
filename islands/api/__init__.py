"""Every job that a user can ask for. Options are checked here, for the shell and Python alike."""
