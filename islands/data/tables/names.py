"""Normalise names and labels, so that texts that look the same compare equal."""

import unicodedata


def normalised(text: str) -> str:
    """Strip the spaces around a text, and compose its accents."""
    return unicodedata.normalize("NFC", text.strip())
