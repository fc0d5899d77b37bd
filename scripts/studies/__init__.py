"""Studies of the search, of its scale and of its kernels. Each returns a Markdown table."""
