"""Names as they fit in a box."""

import unicodedata

_LONGEST = 24  # in the cells of a fixed-width font
_POINTS_PER_CELL, _PADDING = 7.4, 16


def _cells(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)


def label_of(name: str) -> str:
    """A long name loses its middle, since names that are alike often differ at the end."""
    label = whole = " ".join("".join(c if c.isprintable() else " " for c in name).split())
    kept = _LONGEST // 2
    while _cells(label) > _LONGEST:
        label, kept = f"{whole[:kept]}…{whole[1 - kept :]}", kept - 1
    return label


def box_width(label: str) -> int:
    return round(_POINTS_PER_CELL * _cells(label) + _PADDING)
