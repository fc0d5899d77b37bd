"""Shorten variables' names to labels, and size the boxes that hold them."""

import unicodedata

_MAX_WIDTH = 24  # in the cells of a fixed-width font
POINTS_PER_CELL = 7.4
_PADDING = 16


def _cells(text: str) -> int:
    """Return the width of text in a fixed-width font, where East Asian characters are double."""
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)


def label_of(name: str) -> str:
    """Return a name as one short line of printable characters.

    A long name loses its middle, since similar names often differ at the end.
    """
    label = whole = " ".join("".join(c if c.isprintable() else " " for c in name).split())
    kept = _MAX_WIDTH // 2
    while _cells(label) > _MAX_WIDTH:
        label = f"{whole[:kept]}…{whole[1 - kept :]}"
        kept -= 1
    return label


def box_width(label: str) -> int:
    """Return the width, in points, of the box for a label."""
    return round(POINTS_PER_CELL * _cells(label) + _PADDING)
