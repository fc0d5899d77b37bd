"""The one spelling by which names and labels are matched."""

import unicodedata


def normalised(text: str) -> str:
    """Strip the spaces around a text, and compose its accents."""
    return unicodedata.normalize("NFC", text.strip())
