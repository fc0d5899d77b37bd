"""Find where the table is among a file's rows: below any titles, and above any notes.

In this module, `head` is the list of the file's first rows, each split into its cells.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, MutableSequence
from itertools import islice, takewhile

from islands.common.errors import InputError
from islands.data.tables.names import normalised
from islands.data.tables.sources import TextRow, TextRows

HEAD_ROWS = 100  # the number of first rows from which the boundaries are judged
_UNIT = re.compile(
    r"[(\[].*[)\]]|[%°µ1-]\w?|[kcmnuµ]?(?:[gmsl]|mol|Pa|Hz|[VAWJNK])(?:[/^].*|\d)?|min|h|bpm|ppm"
)


def numbered_names(width: int) -> list[str]:
    """Return the names V1, V2 and so on, for a table that has no header."""
    return [f"V{position}" for position in range(1, width + 1)]


def _filled_width(cells: list[str]) -> int:
    """Return the number of cells up to the last one that is not empty."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def _count_filled(cells: list[str]) -> int:
    """Return the number of cells that are not empty."""
    return sum(map(bool, map(str.strip, cells)))


def _has_words(cells: list[str]) -> bool:
    """Return whether any cell holds something other than a number."""
    return not all(re.fullmatch(r"[-+\d.,\s]*(\d[eE][-+]?\d+)?", cell) for cell in cells)


def _typical_length(head: list[list[str]]) -> int:
    """Return the most common number of cells, judged from the lower half of the first rows."""
    rows = [cells for cells in head if not cells[0].startswith("# ")] or head[:1]
    return Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]


def _are_units(cells: list[str]) -> bool:
    """Return whether most of the cells look like units, such as mg or (%)."""
    return 2 * sum(bool(_UNIT.fullmatch(cell.strip("# "))) for cell in cells) > len(cells)


def _are_names(cells: list[str], below: list[list[str]]) -> bool:
    """Return whether a row looks like the header of the rows `below` it.

    A header consists of distinct words that do not recur in their own columns, and at least one of
    those columns holds numbers or repeated labels.
    """
    rows = [row for row in below if row != cells and len(row) == len(cells)]
    names = cells if cells[0] else cells[1:]  # the cell above the row names may be empty
    if below.count(cells) > 2 or len(set(names)) < len(names) or _are_units(names):
        return False
    columns = [set(column) for column in zip(*rows, strict=True)]
    return (
        all(_has_words([name]) for name in names)
        and not any(cell and cell in values for cell, values in zip(cells, columns, strict=False))
        and any(not _has_words(list(values)) or 2 * len(values) <= len(rows) for values in columns)
    )


def _count_title_rows(head: list[list[str]], lines: list[int]) -> int:
    """Count the rows above the header: comments, half-empty rows, and rows above other names."""
    width = _typical_length(head)
    max_filled = min(max(map(_count_filled, head)), width)
    for index, cells in enumerate(head):
        n_filled = _count_filled(cells)
        # A header from pandas or R may be half empty, as it has no names above the row names.
        is_over_row_names = not cells[0] and cells[-1] and (n_filled > 1 or len(cells) == 2)
        if 2 * n_filled <= max_filled and not is_over_row_names:
            continue
        if cells[0].startswith("#") and len(cells) != width:
            continue
        # Commas or spaces may split a title or a comment into as many cells as a header has.
        # Such a row stands apart from the table, and the real header follows it.
        is_apart = (
            cells[0].startswith("# ")
            or (n_filled == len(cells) and not width - 1 <= n_filled <= width)
            or lines[index + 1 : index + 2] != [lines[index] + 1]
        )
        below = [row for row in head[index + 1 :] if len(row) >= width - 1]
        if is_apart and len(below) > 2 and _are_names(below[0], below[1:]):
            continue
        # Numbers under a short line with several cells are overlong rows, not a header.
        is_overlong = not _has_words(cells) and any(_count_filled(row) > 1 for row in head[:index])
        return 0 if is_overlong else index
    return 0


def _find_known_header(head: list[list[str]], known: Collection[str]) -> int:
    """Return the index of the header among new rows, given the `known` names of the columns.

    It is the first row if that holds only known names, and otherwise the row with the most of them.
    """
    names = [{normalised(cell) for cell in cells} - {""} for cells in head]
    if len(head[0]) >= _typical_length(head) and all(name in known for name in names[0]):
        return 0
    n_known = [sum(name in known or name.lstrip("# ") in known for name in row) for row in names]
    return n_known.index(max(n_known))


def _count_rows_above_cases(head: list[list[str]]) -> int:
    """Count the titles and comments above the first case, in a file that has no header."""
    typical_length = _typical_length(head)
    are_cases = (
        len(cells) == typical_length or (not cells[0].startswith("# ") and _count_filled(cells) > 1)
        for cells in head
    )
    return next((index for index, is_case in enumerate(are_cases) if is_case), 0)


def _split_numpy_header(head: list[list[str]]) -> None:
    """Split a header such as `# a b c` into names, if the delimiter did not. This modifies `head`.

    numpy.savetxt writes the header as it is given, whatever the delimiter of the rows.
    """
    width = _typical_length(head)
    first = next((index for index, cells in enumerate(head) if len(cells) == width), 0)
    if first and not _has_words(head[first]):
        cells = head[first - 1]
        names = re.findall(r"^#\s*[^\s,;]+|[^\s,;]+", " ".join(cells))
        is_unsplit = cells[0].strip() == "#" or (len(cells) == 1 and cells[0].startswith("#"))
        if len(names) == width and is_unsplit:
            head[first - 1] = names


def _has_row_names(header: list[str], below: list[list[str]]) -> bool:
    """Return whether each row starts with a unique name that has no cell in the header.

    R's write.table writes files in this way.
    """
    cases = below[: below.index(header)] if header in below else below
    return len({cells[0] for cells in cases}) == len(cases) > 0 and all(
        len(cells) == len(header) + 1 for cells in cases
    )


def _without_hash(header: list[str]) -> list[str]:
    """Remove a header's leading #, unless it is part of a name, as in `# of visits`."""
    name = header[0].lstrip("# ").strip('"')
    is_named = not name or name.startswith("of ") or any(c.startswith("#") for c in header[1:])
    return header if is_named else [name, *header[1:]]


class TableBoundaries:
    """The boundaries of a table are its header and the rows below it that are cases.

    `header` holds the column names, and `first_cases` the cells of the first rows below it.
    """

    def __init__(
        self,
        source: str,
        text_rows: TextRows,
        has_header: bool = True,
        may_have_titles: bool = True,
        known: Collection[str] = (),
    ) -> None:
        """Find the header among the first rows of `text_rows`.

        `source` names the file in messages. When new rows are read for a learned network, `known`
        holds the column names of its training table, and those identify the header.
        """
        self._known = known
        self._source = source
        self._text_rows = text_rows
        self._first_rows = list(islice(text_rows.rows(), HEAD_ROWS))
        head = [text_rows.cells(text) for *_, text in self._first_rows]
        if not head:
            raise InputError(f"{source} is empty")
        self._first_cells = Counter(cells[0].strip() for cells in head)
        # A row of one of these lengths may be longer than the header, if the surplus is empty.
        self._lengths = {_typical_length(head)}
        self._notes: list[str] = []
        self._footer_line: int | None = None  # known once the body has been read
        self.extra_headers: list[tuple[int, list[str]]] = []  # each row's line and cells
        self._short_header: str | None = None  # its text, if it lacks a cell for the row names
        if has_header:
            _split_numpy_header(head)
            lines = [line for line, *_ in self._first_rows]
            if not may_have_titles:
                n_titles = 0
            elif known:
                n_titles = _find_known_header(head, known)
            else:
                n_titles = _count_title_rows(head, lines)
            self._find_header(head, n_titles)
        else:
            self._n_above = _count_rows_above_cases(head)
            self.header = numbered_names(_typical_length(head))
            self.first_cases = head[self._n_above :]
            if self._n_above:
                self._notes.append(
                    f"Took line {self._first_rows[self._n_above][0]} for the first case."
                )

    def _find_header(self, head: list[list[str]], n_titles: int) -> None:
        """Take the row below the titles as the header, and match its width to that of the cases."""
        header, *below = head[n_titles:]
        line, _, text = self._first_rows[n_titles]
        self._lengths.add(len(header))
        self._n_above = n_titles + 1
        # Rows that all end in a delimiter are also one cell longer, but have no row names.
        ends = (text.rstrip(" ")[-1] for *_, text in self._first_rows[self._n_above :])
        if _has_row_names(header, below) and {*ends} != {self._text_rows.delimiter}:
            header = ["", *header]
            self._short_header = text
        elif all(not cells[-1].strip() or len(cells) < len(header) for cells in below):
            header = header[: max(map(_filled_width, head[n_titles:]))]
        is_behind_hash = text[0] == "#" and normalised(header[0]) not in self._known
        self.header = _without_hash(header) if is_behind_hash else header
        self.first_cases = below
        if self.header != header and not self._known:
            comments = list(takewhile(lambda cells: cells[0].startswith("# "), below))
            self.skip_extra_headers(len(comments))
        if n_titles or self.header != header:
            self._notes.append(f"Took line {line} for the header.")

    @property
    def notes(self) -> list[str]:
        """Return remarks on where the table was found. Call this after `body` has been read."""
        footer = f"Took line {self._footer_line} onwards for a note below the table."
        return [*self._notes, footer] if self._footer_line else self._notes

    def empty_case_lines(self) -> list[int]:
        """Return the lines of the rows whose cells are all empty. Call this after `body`."""
        top = self._first_rows[self._n_above - 1][0] if self._n_above else 0
        end = self._footer_line or math.inf
        lines = set(self._text_rows.empty_lines)
        if len(self.header) == 1:  # a single empty cell is written as an empty line
            lines.update(self._text_rows.bare_lines)
        return sorted(line for line in lines if top < line < end)

    def skip_extra_headers(self, n_rows: int) -> None:
        """Move the next `n_rows` rows below the header from the cases to `extra_headers`."""
        for line, *_ in self._first_rows[self._n_above :][:n_rows]:
            self.extra_headers.append((line, self.first_cases.pop(0)))
        self._n_above += n_rows

    @property
    def regular_lines(self) -> range:
        """Return the lines of the cases if the file is regular, and otherwise an empty range.

        A file is regular if its cases have no quotes and its delimiters add up to one full row on
        each line. pandas can then parse it directly, which is faster than checking each line. If a
        long row offsets a short one, pandas reports the long row.
        """
        text_rows = self._text_rows
        width = len(self.header)
        n_above = self._n_above
        above = self._first_rows[:n_above]
        cases = self._first_rows[n_above:]
        if not (tally := text_rows.tally) or not cases:
            return range(0)
        top = "".join(text for *_, text in above)
        n_rows, rest = divmod(
            tally[text_rows.delimiter] - top.count(text_rows.delimiter), max(width - 1, 1)
        )
        is_plain = tally['"'] == top.count('"') and not tally["\x1a"]
        begins_evenly = cases[0][0] == n_above + 1 and all(n == width for _, n, _ in cases)
        # n_lines is the number of line breaks less one, and the last line may have no break.
        adds_up = not rest and n_above + n_rows - text_rows.n_lines in (1, 2)
        if not (is_plain and begins_evenly and adds_up):
            return range(0)
        return range(n_above + 1, n_above + 1 + n_rows)

    def body(self, lines: MutableSequence[int]) -> Iterator[str]:
        """Yield the text of each case, as wide as the header, and append its line to `lines`.

        Comments and a note below the table are skipped. Any other row of the wrong length raises
        InputError.
        """
        footer: list[TextRow] = []  # rows that are held back because they may be a note
        cells = self._text_rows.cells
        width = len(self.header)
        previous_line = 0
        for line, length, text in islice(self._text_rows.rows(), self._n_above, None):
            if text == self._short_header:  # the header recurs where files were concatenated
                length = width
                text = self._text_rows.delimiter + text
            if length != width and text.startswith("# "):
                continue
            follows_gap = 0 < previous_line < line - 1
            previous_line = line
            if length == width and not footer and not follows_gap:
                lines.append(line)
                yield text
                continue
            # A full-width row with only its first cell filled is a case. It is a note only if it
            # follows an empty line and holds several words that are not a label of that column.
            first_cell = cells(text)[0].strip()
            is_phrase = " " in first_cell and self._first_cells[first_cell] <= 1
            is_apart = width > 2 and (footer or (follows_gap and is_phrase)) and not self._known
            may_be_note = length < width or is_apart
            footer.append((line, length, text))
            if may_be_note and _filled_width(cells(text)) == 1:
                continue
            # What looked like a footer was not one, since rows go on below it.
            for line, length, text in footer:
                is_valid_length = length == width or (length > width and length in self._lengths)
                if not is_valid_length or _filled_width(cells(text)) > width:
                    raise InputError(
                        f"{self._source}, line {line}: the header has {width} cells, "
                        f"but this row has {length}"
                    )
                lines.append(line)
                yield text.rsplit(self._text_rows.delimiter, length - width)[0]
            footer = []
        if footer and not (lines and all(_has_words(cells(text)) for *_, text in footer)):
            raise InputError(
                f"{self._source}, line {footer[0][0]}: this row has only one of {width} cells"
            )
        self._footer_line = footer[0][0] if footer else None
