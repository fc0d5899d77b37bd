"""How a text's cells are written: what splits them, and whether R has quoted them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

DELIMITERS = "\t;,|"  # a tie goes to the first: commas also occur inside numbers and names
_SAMPLED_ROWS = 300
_QUOTED = r'"(?:[^"]|"")*+"'
_SPACED_CELL = re.compile(r'"(?:\\"|""|[^"])*"(?!\S)|^# +\S+|[^ \t\r\n]+')
_DELIMITER = re.compile(r"[\t;|]|(?<!\d),|,(?![\d\]])")  # not those in 1,5 or in R's [1,]
_BARE_WORD = re.compile(r"(?<![\w.+-])(?!(?:NA|NaN|Inf|TRUE|FALSE)\b)[^\W\d]")


def _rows_among(sample: list[str]) -> list[str]:
    lines = (line for line in sample if line.strip() and not line.startswith("# "))
    return list(islice(lines, _SAMPLED_ROWS))


def _evenness(lengths: Iterable[int]) -> int:
    """How many rows have the most common number of cells, of two or more."""
    return max(Counter(length for length in lengths if length > 1).values(), default=0)


def find_delimiter(sample: list[str], present: list[str]) -> str:
    """The one that splits the first lines most evenly. A space stands for any run of them."""
    lines = _rows_among(sample)
    if len(present) == 1 and all(present[0] in line for line in lines):
        return present[0]
    evenness = {"\t": 0} | {
        mark: _evenness(map(len, csv.reader(lines, delimiter=mark))) for mark in present
    }
    best = max(evenness, key=evenness.__getitem__)
    if evenness[best] < len(lines) and any(" " in line for line in lines):
        by_spaces = _evenness(len(_SPACED_CELL.findall(line)) for line in lines)
        # Commas within quotes or numbers split a row evenly too.
        is_split = any(_DELIMITER.search(re.sub(_QUOTED, "", line)) for line in lines)
        if by_spaces > max(2 * evenness[best] if is_split else evenness[best] - 1, len(lines) // 3):
            return " "
    return best


def with_tabs(line: str) -> str:
    """A line that spaces split, in which R writes a quote as \\"."""
    cells = _SPACED_CELL.findall(line)
    if '\\"' in line:
        cells = [re.sub(r'\\"(?=.)', '""', cell) for cell in cells]
    return "\t".join(cells) + "\n"


def quotes_every_label(sample: list[str], delimiter: str) -> bool:
    """As R does. A bare NA is then no label."""
    below_header = "".join(_rows_among(sample)[1:])
    if '"' not in below_header:
        return False
    is_needless = re.search(rf'(?m)(?:^|[{delimiter}])"[^"\n{delimiter}]+"', below_header)
    return bool(is_needless) and not _BARE_WORD.search(re.sub(_QUOTED, "", below_header))


def without_bare_na(text: str, delimiter: str) -> str:
    bare = rf"({_QUOTED})|(?<![^{delimiter} ])NA(?![^{delimiter} ])"
    return re.sub(bare, lambda found: found[1] or '""', text) if "NA" in text else text
