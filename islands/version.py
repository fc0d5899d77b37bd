"""The version of islands."""

__version__ = "0.3.0"
