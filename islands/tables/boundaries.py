"""Where a table stands among a file's rows: below any titles, and above any notes."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, MutableSequence
from itertools import islice, takewhile

from islands.errors import InputError
from islands.tables.names import normalised
from islands.tables.sources import Row, Rows

HEAD_ROWS = 100  # those by which a layout is judged
_UNIT = re.compile(
    r"[(\[].*[)\]]|[%°µ1-]\w?|[kcmnuµ]?(?:[gmsl]|mol|Pa|Hz|[VAWJNK])(?:[/^].*|\d)?|min|h|bpm|ppm"
)


def numbered_names(width: int) -> list[str]:
    return [f"V{place}" for place in range(1, width + 1)]


def _filled_width(cells: list[str]) -> int:
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def _count_filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _has_words(cells: list[str]) -> bool:
    return not all(re.fullmatch(r"[-+\d.,\s]*(\d[eE][-+]?\d+)?", cell) for cell in cells)


def _usual_length(head: list[list[str]]) -> int:
    rows = [cells for cells in head if not cells[0].startswith("# ")] or head[:1]
    return Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]


def _are_units(cells: list[str]) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(cell.strip("# "))) for cell in cells) > len(cells)


def _are_names(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row is all distinct words, above numbers or other labels that repeat."""
    rows = [row for row in below if row != cells and len(row) == len(cells)]
    names = cells[not cells[0] :]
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
    width = _usual_length(head)
    most_filled = min(max(map(_count_filled, head)), width)
    for index, cells in enumerate(head):
        n_filled = _count_filled(cells)
        # pandas and R leave the cells above the rows' names blank.
        is_over_row_names = not cells[0] and cells[-1] and (n_filled > 1 or len(cells) == 2)
        if 2 * n_filled <= most_filled and not is_over_row_names:
            continue
        if cells[0].startswith("#") and len(cells) != width:
            continue
        # Commas or spaces may split a title or a comment into as many cells as a header has.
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
    """Find the row that has most of a run's names. It is the first row if that names only those."""
    names = [{normalised(cell) for cell in cells} - {""} for cells in head]
    if len(head[0]) >= _usual_length(head) and all(name in known for name in names[0]):
        return 0
    n_known = [sum(name in known or name.lstrip("# ") in known for name in row) for row in names]
    return n_known.index(max(n_known))


def _count_rows_above_cases(head: list[list[str]]) -> int:
    """In a file with no header."""
    usual_length = _usual_length(head)
    are_cases = (
        len(cells) == usual_length or (not cells[0].startswith("# ") and _count_filled(cells) > 1)
        for cells in head
    )
    return next((index for index, is_case in enumerate(are_cases) if is_case), 0)


def _split_names_anew(head: list[list[str]]) -> None:
    """numpy writes a header as it is given, which may be `# a b c` above cells split otherwise."""
    width = _usual_length(head)
    first = next((at for at, cells in enumerate(head) if len(cells) == width), 0)
    if first and not _has_words(head[first]):
        cells = head[first - 1]
        names = re.findall(r"^#\s*[^\s,;]+|[^\s,;]+", " ".join(cells))
        is_unsplit = cells[0].strip() == "#" or (len(cells) == 1 and cells[0].startswith("#"))
        if len(names) == width and is_unsplit:
            head[first - 1] = names


def _has_row_names(header: list[str], below: list[list[str]]) -> bool:
    """R's write.table gives the rows' names no cell in the header."""
    cases = below[: below.index(header)] if header in below else below
    return len({cells[0] for cells in cases}) == len(cases) > 0 and all(
        len(cells) == len(header) + 1 for cells in cases
    )


def _without_hash(header: list[str]) -> list[str]:
    """Unless it is part of a name, as in `# of visits`."""
    name = header[0].lstrip("# ").strip('"')
    is_named = not name or name.startswith("of ") or any(c.startswith("#") for c in header[1:])
    return header if is_named else [name, *header[1:]]


class Layout:
    """A file's header, and the rows below it."""

    def __init__(
        self,
        source: str,
        found: Rows,
        has_header: bool = True,
        may_have_titles: bool = True,
        known: Collection[str] = (),
    ) -> None:
        """`known` are a run's names, if these are new rows for it."""
        self._known = known
        self._source, self._found = source, found
        self._first_rows = list(islice(found.rows(), HEAD_ROWS))
        head = [found.cells(text) for *_, text in self._first_rows]
        if not head:
            raise InputError(f"{source} is empty")
        self._first_cells = Counter(cells[0].strip() for cells in head)
        # Rows of the lengths that are usual in the file may end in surplus empty cells.
        self._lengths = {_usual_length(head)}
        self._notes: list[str] = []
        self._footer_line: int | None = None  # known once the body has been read
        self.extra_headers: list[tuple[int, list[str]]] = []  # with their lines
        self._short_header: str | None = None
        if has_header:
            _split_names_anew(head)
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
            self.header, self.first_cases = numbered_names(*self._lengths), head[self._n_above :]
            if self._n_above:
                self._notes.append(
                    f"Took line {self._first_rows[self._n_above][0]} for the first case."
                )

    def _find_header(self, head: list[list[str]], n_titles: int) -> None:
        (header, *below), (line, _, text) = head[n_titles:], self._first_rows[n_titles]
        self._lengths.add(len(header))
        self._n_above = n_titles + 1
        ends = (text.rstrip(" ")[-1] for *_, text in self._first_rows[self._n_above :])
        if _has_row_names(header, below) and {*ends} != {self._found.delimiter}:
            header, self._short_header = ["", *header], text
        elif all(not cells[-1].strip() or len(cells) < len(header) for cells in below):
            header = header[: max(map(_filled_width, head[n_titles:]))]
        is_behind_hash = text[0] == "#" and normalised(header[0]) not in self._known
        self.header = _without_hash(header) if is_behind_hash else header
        self.first_cases = below
        if self.header != header and not self._known:
            self.pass_over(len(list(takewhile(lambda cells: cells[0].startswith("# "), below))))
        if n_titles or self.header != header:
            self._notes.append(f"Took line {line} for the header.")

    @property
    def notes(self) -> list[str]:
        footer = f"Took line {self._footer_line} onwards for a note below the table."
        return [*self._notes, footer] if self._footer_line else self._notes

    def blank_cases(self) -> list[int]:
        """The lines of the rows whose cells are all blank, once the body has been read."""
        top = self._first_rows[self._n_above - 1][0] if self._n_above else 0
        end = self._footer_line or math.inf
        return sorted(line for line in self._found.empty_lines if top < line < end)

    def pass_over(self, n_rows: int) -> None:
        """The next rows below the header are no cases."""
        for line, *_ in self._first_rows[self._n_above :][:n_rows]:
            self.extra_headers.append((line, self.first_cases.pop(0)))
        self._n_above += n_rows

    @property
    def regular_lines(self) -> range:
        """The cases' lines, if the delimiters add up to one full row a line, and otherwise none.

        Such a file needs no look at each line, unless a row is too long, which pandas reports.
        """
        found, width, n_above = self._found, len(self.header), self._n_above
        above, cases = self._first_rows[:n_above], self._first_rows[n_above:]
        if not (tally := found.tally) or not cases:
            return range(0)
        top = "".join(text for *_, text in above)
        n_rows, rest = divmod(
            tally[found.delimiter] - top.count(found.delimiter), max(width - 1, 1)
        )
        is_plain = tally['"'] == top.count('"') and not tally["\x1a"]
        begins_evenly = cases[0][0] == n_above + 1 and all(n == width for _, n, _ in cases)
        adds_up = not rest and n_above + n_rows - found.n_lines in (1, 2)
        return range(n_above + 1, n_above + 1 + n_rows * (is_plain and begins_evenly and adds_up))

    def body(self, lines: MutableSequence[int]) -> Iterator[str]:
        """The cases' texts, each as wide as the header. Fills `lines` with their places."""
        footer: list[Row] = []
        cells = self._found.cells
        width, previous = len(self.header), 0
        for line, length, text in islice(self._found.rows(), self._n_above, None):
            if text == self._short_header:  # where files were joined
                length, text = width, self._found.delimiter + text
            if length != width and text.startswith("# "):
                continue
            follows_gap, previous = 0 < previous < line - 1, line
            if length == width and not footer and not follows_gap:
                lines.append(line)
                yield text
                continue
            # A full row with only its first cell filled is a case, unless that is a new phrase.
            first_cell = cells(text)[0].strip()
            is_phrase = " " in first_cell and self._first_cells[first_cell] <= 1
            is_apart = width > 2 and (footer or (follows_gap and is_phrase)) and not self._known
            may_be_note = length < width or is_apart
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
                yield text.rsplit(self._found.delimiter, length - width)[0]
            footer = []
        if footer and not (lines and all(_has_words(cells(text)) for *_, text in footer)):
            raise InputError(
                f"{self._source}, line {footer[0][0]}: this row has only one of {width} cells"
            )
        self._footer_line = footer[0][0] if footer else None
