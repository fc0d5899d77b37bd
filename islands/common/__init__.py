"""What every part uses: errors, messages, files, option parsers, saved state and the ranks."""
