"""Detect the dialect of delimited text: its delimiter, and whether it is quoted as R does it."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

DELIMITERS = "\t;,|"  # a tie goes to the first: commas also occur inside numbers and names
_SAMPLED_ROWS = 300
_QUOTED = r'"(?:[^"]|"")*+"'
# A cell of a space-separated line: quoted text, a first name behind #, or a run of non-spaces.
_SPACED_CELL = re.compile(r'"(?:\\"|""|[^"])*"(?!\S)|^# +\S+|[^ \t\r\n]+')
_DELIMITER = re.compile(r"[\t;|]|(?<!\d),|,(?![\d\]])")  # excludes the commas of 1,5 and [1,]
# The start of an unquoted word, other than those that R itself leaves unquoted.
_BARE_WORD = re.compile(r"(?<![\w.+-])(?!(?:NA|NaN|Inf|TRUE|FALSE)\b)[^\W\d]")


def _rows_among(sample: list[str]) -> list[str]:
    """Return the first lines of the sample that are neither empty nor comments."""
    lines = (line for line in sample if line.strip() and not line.startswith("# "))
    return list(islice(lines, _SAMPLED_ROWS))


def _evenness(lengths: Iterable[int]) -> int:
    """Count the rows that have the most common number of cells, ignoring rows of one cell."""
    return max(Counter(length for length in lengths if length > 1).values(), default=0)


def find_delimiter(sample: list[str], present: list[str]) -> str:
    """Return the delimiter that splits the sampled lines most evenly.

    `present` lists the delimiters that occur in the file. The result " " means that any run of
    spaces separates cells.
    """
    lines = _rows_among(sample)
    if len(present) == 1 and all(present[0] in line for line in lines):
        return present[0]
    evenness = {"\t": 0} | {
        delimiter: _evenness(map(len, csv.reader(lines, delimiter=delimiter)))
        for delimiter in present
    }
    best = max(evenness, key=evenness.__getitem__)
    if evenness[best] < len(lines) and any(" " in line for line in lines):
        by_spaces = _evenness(len(_SPACED_CELL.findall(line)) for line in lines)
        # Commas within quotes or numbers also split rows evenly, so spaces win a tie with those.
        # Against a real delimiter, they must split twice as many rows evenly.
        is_split = any(_DELIMITER.search(re.sub(_QUOTED, "", line)) for line in lines)
        to_beat = 2 * evenness[best] if is_split else evenness[best] - 1
        if by_spaces > max(to_beat, len(lines) // 3):
            return " "
    return best


def with_tabs(line: str) -> str:
    """Convert a space-separated line to a tab-separated one, with R's escaped quotes doubled."""
    cells = _SPACED_CELL.findall(line)
    if '\\"' in line:
        cells = [re.sub(r'\\"(?=.)', '""', cell) for cell in cells]
    return "\t".join(cells) + "\n"


def quotes_every_label(sample: list[str], delimiter: str) -> bool:
    """Return whether every label is quoted, as by R. An unquoted NA is then a missing value."""
    below_header = "".join(_rows_among(sample)[1:])
    if '"' not in below_header:
        return False
    # Most programs quote only the cells that need it, so look for one that does not.
    is_needless = re.search(rf'(?m)(?:^|[{delimiter}])"[^"\n{delimiter}]+"', below_header)
    return bool(is_needless) and not _BARE_WORD.search(re.sub(_QUOTED, "", below_header))


def without_bare_na(text: str, delimiter: str) -> str:
    """Replace each unquoted NA in a row's text by an empty cell."""
    bare = rf"({_QUOTED})|(?<![^{delimiter} ])NA(?![^{delimiter} ])"
    return re.sub(bare, lambda found: found[1] or '""', text) if "NA" in text else text
