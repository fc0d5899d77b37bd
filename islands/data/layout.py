"""Where a table stands among a file's rows: below any titles, and above any notes."""

import re
from collections import Counter
from collections.abc import Iterator, MutableSequence
from itertools import islice

from islands.data.sources import Row, Rows
from islands.errors import InputError

_MOST_TITLE_ROWS = 100


def _filled_width(cells: list[str]) -> int:
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def _has_words(cells: list[str]) -> bool:
    return not all(re.fullmatch(r"[-+\d.,\s]*", cell) for cell in cells)


def _usual_length(head: list[list[str]]) -> int:
    rows = [cells for cells in head if not cells[0].startswith("# ")] or head[:1]
    return Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]


def _count_title_rows(head: list[list[str]]) -> int:
    """Rows above the header are comments, or fill no more than half of the table's width."""
    usual_length = _usual_length(head)
    n_filled = [sum(map(bool, map(str.strip, cells))) for cells in head]
    width = min(max(n_filled), usual_length)
    for index, cells in enumerate(head):
        below = head[min(index + 1, len(head) - 1)]
        is_comment = cells[0].startswith("#") and (
            len(cells) != usual_length
            or (cells[0].startswith("# ") and all(_has_words([cell]) for cell in below))
        )
        is_over_row_names = len(cells) == 2 and not cells[0]
        if (n_filled[index] > width // 2 or is_over_row_names) and not is_comment:
            # Numbers under a short line with several cells are overlong rows, not a header.
            return index if _has_words(cells) or max(n_filled[:index], default=0) < 2 else 0
    return 0


def _count_regular_rows(found: Rows, first_rows: list[Row], width: int) -> int:
    """The rows below line 1, if the delimiters add up to one full row a line, and otherwise 0.

    Such a file needs no look at each line, unless a row is too long, which pandas reports.
    """
    (line, _, header), tally = first_rows[0], found.tally
    if not tally:
        return 0
    n_rows, rest = divmod(tally[found.delimiter] - header.count(found.delimiter), max(width - 1, 1))
    is_plain = tally['"'] == header.count('"') and "\n" not in header and not tally["\x1a"]
    begins_evenly = line == 1 and all(length == width for _, length, _ in first_rows)
    adds_up = not rest and n_rows - found.n_lines in (0, 1)
    return n_rows if is_plain and begins_evenly and adds_up else 0


class Layout:
    """A file's header, and the rows below it."""

    def __init__(self, source: str, found: Rows) -> None:
        first_rows = list(islice(found.rows(), _MOST_TITLE_ROWS))
        head = [found.cells(text) for *_, text in first_rows]
        if not head:
            raise InputError(f"{source} is empty")
        n_titles = _count_title_rows(head)
        header, *below = head[n_titles:]
        # Rows of the lengths that are usual in the file may end in surplus empty cells.
        self._lengths = {len(header), _usual_length(head)}
        if all(not cells[-1].strip() or len(cells) < len(header) for cells in below):
            header = header[: max(map(_filled_width, head[n_titles:]))]
        self.header, self._source, self._found, self._n_titles = header, source, found, n_titles
        self.first_cases = below
        self.header_line = first_rows[n_titles][0] if n_titles else None  # if titles are above it
        self.footer_line: int | None = None  # known once the body has been read
        self.n_regular_rows = _count_regular_rows(found, first_rows, len(header)) * (not n_titles)

    def body(self, lines: MutableSequence[int]) -> Iterator[str]:
        """The cases' texts, none narrower than the header. Fills `lines` with their places."""
        footer: list[Row] = []
        cells = self._found.cells
        width, previous = len(self.header), 0
        for line, length, text in islice(self._found.rows(), self._n_titles + 1, None):
            follows_gap, previous = 0 < previous < line - 1, line
            if length == width and not footer and not follows_gap:
                lines.append(line)
                yield text
                continue
            may_be_note = length < width or (width > 2 and (footer or follows_gap))
            footer.append((line, length, text))
            if may_be_note and _filled_width(cells(text)) == 1:
                continue
            # What looked like a footer was not one, since rows go on below it.
            for line, length, text in footer:
                is_usual = length == width or (length > width and length in self._lengths)
                if not is_usual or _filled_width(cells(text)) > width:
                    raise InputError(
                        f"{self._source}, line {line}: the header has {width} cells, "
                        f"but this row has {length}"
                    )
                lines.append(line)
                yield text
            footer = []
        if footer and not (lines and all(_has_words(cells(text)) for *_, text in footer)):
            raise InputError(
                f"{self._source}, line {footer[0][0]}: this row has only one of {width} cells"
            )
        self.footer_line = footer[0][0] if footer else None
