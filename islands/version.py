"""The version of islands."""

__version__ = "0.1.0"
