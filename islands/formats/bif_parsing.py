"""Read BIF, the Bayesian Interchange Format.

bnlearn and pgmpy write names and states unquoted, whatever spaces, brackets or commas they hold,
and no library reads those back. So a list is split by what it must contain: as many states as are
declared, or names that are already known.
"""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import combinations, islice, pairwise, repeat

import numpy as np

from bncore.arrays import Floats
from islands.model.graphs.structure import Structure
from islands.model.network import Network

# This matches comments and property statements. Its group matches quoted text, which is kept.
_COMMENT = re.compile(
    r'("[^"\n]*")|(?<![^\s;{}])//[^\n]*|/\*.*?\*/|(?:^|(?<=[;{]))\s*property\s(?:"[^"\n]*"|[^;\n])*;',
    re.DOTALL | re.MULTILINE,
)
_VARIABLE = re.compile(
    r"(?:^|(?<=\}))\s*variable\s+([^\n]+?)\s*\{\s*type\s+discrete\s*\[\s*(\d+)\s*\]\s*\{(.*?)\}\s*;?\s*\}",
    re.DOTALL | re.MULTILINE,
)
_PROBABILITY = re.compile(
    r"\bprobability\s*\(((?:[^{};]|[{};](?=[^\n]*\)\s*\{))*?)\)\s*\{\s*(.*?)(?<![^;{\s])\s*\}",
    re.DOTALL,
)
_ENTRY = re.compile(r"\s*(?:\((.*?)\)|(table|default))\s*([-+.\deE,\s]+)(?:;|\Z)", re.DOTALL)
_WORD = re.compile(r'"[^"]*"|[^\s,|]+')
# This matches up to the next comma, except that an interval such as (1,2] is taken whole.
_OUTSIDE_INTERVALS = re.compile(r"(?:[][(][^][(),]*,[^][(),]*[][)]|[^,])+")
_MAX_GUESSES = 1000


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if re.fullmatch(r'"[^"]*"', text) else text


def _split_into(text: str, known: Sequence[Container[str]], is_whole: bool) -> list[str] | None:
    """Split text into one member of each of `known` in turn, or return None if that fails.

    The text may run out before `known` does, unless `is_whole` is true.
    """
    text = text.lstrip(", \t\r\n|")
    if not text or not known:
        return None if text or (known and is_whole) else []
    ends = [word.end() for word in _WORD.finditer(text)]
    for end in reversed(ends):
        first = _unquoted(text[:end])
        if first in known[0] and (rest := _split_into(text[end:], known[1:], is_whole)) is not None:
            return [first, *rest]
    return None


def _families(text: str, names: Container[str]) -> dict[str, tuple[list[str], str]]:
    """Return each child's parents, and the text of its probabilities."""
    families = {}
    for heading, body in _PROBABILITY.findall(text):
        if not (found := _split_into(heading, list(repeat(names, len(heading))), is_whole=False)):
            raise ValueError(
                f"probability ({heading.strip()}) names a variable that is not declared"
            )
        families[found[0]] = found[1:], body
    return families


def _ways_to_split(text: str) -> Iterator[list[str]]:
    """Yield candidate splits of a list of states, beginning with the most conventional."""
    yield _WORD.findall(text) if text.lstrip().startswith('"') else text.split(",")
    yield _OUTSIDE_INTERVALS.findall(text)
    yield re.split(r",\s", text)
    yield _WORD.findall(text)


def _states(name: str, count: int, text: str, rows: str) -> list[str]:
    """Split the text of a variable's states into `count` distinct states.

    `rows` is the text of its children's probabilities. Their labels show which commas are part of a
    state, if no simple split works.
    """
    for pieces in _ways_to_split(text):
        if len(states := list(map(_unquoted, pieces))) == len(set(states)) == count:
            return states
    pieces = text.split(",")
    guesses = []
    for cuts in islice(combinations(range(1, len(pieces)), count - 1), _MAX_GUESSES):
        states = [",".join(pieces[a:b]).strip() for a, b in pairwise((0, *cuts, None))]
        if all(re.search(rf"[(,]\s*{re.escape(state)}\s*[,)]", rows) for state in states):
            guesses.append(states)
    if len(guesses) != 1:
        raise ValueError(f"cannot tell the {count} states of {name} in {{{text}}}; quote them")
    return guesses[0]


def check_probabilities(table: Floats) -> None:
    """Raise ValueError unless each row is a distribution, to within a file's rounding."""
    if not (table >= 0).all() or not np.allclose(table.sum(axis=-1), 1, atol=0.02):
        raise ValueError("some probabilities are missing or do not sum to one")


def _parent_states(labels: str, given: list[list[str]]) -> list[str]:
    """Split the label of a row of probabilities into one state of each parent."""
    pieces = [label.strip() for label in labels.split(",")]
    if len(pieces) == len(given) and all(map(list.__contains__, given, pieces)):
        return pieces
    found = _split_into(labels, given, is_whole=True)
    if found is None:
        raise ValueError(f"({labels}) are not states of the parents")
    return found


def _read_table(body: str, own: list[str], given: list[list[str]]) -> Floats:
    """Parse a probability block into an array with an axis for each parent, and then the child.

    `own` holds the child's states, and `given` each parent's.
    """
    table = np.full([len(states) for states in (*given, own)], np.nan)
    for labels, keyword, text in _ENTRY.findall(body):
        numbers = np.array(_WORD.findall(text), np.float64)
        if keyword == "default":
            table[np.isnan(table[..., 0])] = numbers
        elif keyword:
            table[...] = np.moveaxis(numbers.reshape(len(own), *table.shape[:-1]), 0, -1)
        else:
            found = _parent_states(labels, given)
            table[tuple(map(list.index, given, found))] = numbers.reshape(len(own))
    check_probabilities(table)
    return table


class Bif:
    """A parsed BIF file. Its graph can be read even if its states cannot be told apart.

    A fault in the file raises ValueError.
    """

    def __init__(self, text: str) -> None:
        text = _COMMENT.sub(r"\1", text)
        found = _VARIABLE.findall(text)
        self._variables = {_unquoted(name): (int(count), states) for name, count, states in found}
        if not self._variables:
            raise ValueError("no variables")
        self._families = _families(text, self._variables)
        for name in self._variables:
            if name not in self._families:
                raise ValueError(f"{name} has no probabilities")

    def structure(self) -> Structure:
        """Return the graph, without reading the states or the probabilities."""
        arcs = [(parent, name) for name in self._variables for parent in self._families[name][0]]
        return Structure(list(self._variables), arcs)

    def model(self) -> Network:
        """Return the network with its probabilities."""
        rows: dict[str, list[str]] = {name: [] for name in self._variables}
        for parent, child in self.structure().arcs:
            rows[parent].append(self._families[child][1])
        states = {n: _states(n, *self._variables[n], "".join(rows[n])) for n in self._variables}
        number_of = {name: number for number, name in enumerate(states)}
        parents = []
        tables = []
        for name, own in states.items():
            given, body = self._families[name]
            parents.append([number_of[parent] for parent in given])
            try:
                tables.append(_read_table(body, own, [states[parent] for parent in given]))
            except ValueError as error:
                raise ValueError(f"in the probabilities of {name}: {error}") from error
        return Network.of_tables(list(states), list(states.values()), parents, tables)
