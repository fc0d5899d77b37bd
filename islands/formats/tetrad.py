"""Read and write Tetrad's graph format, which causal-learn shares, and read its knowledge files."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import permutations, product

from islands.data.knowledge.checking import NamedKnowledge
from islands.data.tables.names import normalised
from islands.formats.edges import marked_edge
from islands.model.graphs.pag import SYMBOLS
from islands.model.graphs.structure import Structure

KNOWLEDGE_SIGNATURE = re.compile(r"\s*(//.*\s*)*(/knowledge|addtemporal|(forbid|require)direct)\b")
_GRAPH = re.compile(r"Graph Nodes:(.*?)Graph Edges:(.*?)(?=^[A-Z][^\n>]*:|\Z)", re.S | re.M)
_EDGE = re.compile(r"(?:\d+\.\s+)?(.+?)\s+([-<o]-[->o])\s+(.+)")
_MARKS_OF = {symbol: marks for marks, symbol in SYMBOLS.items()}
_SECTIONS = ("addtemporal", "forbiddirect", "requiredirect", "forbiddengroup", "requiredgroup")


def tetrad_lines(structure: Structure) -> Iterator[str]:
    """Yield the lines of a graph in Tetrad's text format."""
    yield f"Graph Nodes:\n{';'.join(structure.names)}\n\nGraph Edges:"
    for number, arc in enumerate(structure.arcs, 1):
        yield f"{number}. {arc[0]} {'---' if arc in structure.undirected else '-->'} {arc[1]}"


def parse_tetrad(text: str) -> Structure:
    """Parse a graph in Tetrad's text format. A fault in the text raises ValueError."""
    if not (sections := _GRAPH.search(text)):
        raise ValueError("it needs the headings Graph Nodes: and Graph Edges:")
    nodes = sections[1].strip()
    listed = nodes.split(";") if ";" in nodes else nodes.split("," if "," in nodes else None)
    # Round brackets mark a latent variable, and square ones a selection variable.
    names = [
        re.sub(r"^\((.*)\)$|^\[(.*)\]$", r"\1\2", name.strip()) for name in listed if name.strip()
    ]
    edges = []
    known = set(names)
    for line in filter(None, map(str.strip, sections[2].splitlines())):
        if not (found := _EDGE.fullmatch(line)):
            raise ValueError(f"{line!r} is not an edge")
        one, arrow, rest = found.groups()
        words = rest.split(" ")  # properties and probabilities may follow the name
        starts = (" ".join(words[:end]) for end in range(len(words), 0, -1))
        other = next(filter(known.__contains__, starts), words[0])
        if unknown := {one, other} - known:
            raise ValueError(f"{min(unknown)!r} is not among its nodes")
        edges.append(marked_edge(one, other, *_MARKS_OF[arrow]))
    graph = Structure.of(names, edges)
    written = set(map(str.strip, listed))
    graph.hidden = {name for name in names if f"({name})" in written}
    return graph


def _sections(text: str) -> dict[str, list[list[str]]]:
    """Split a knowledge file into sections, each a list of lines that are split into words."""
    sections: dict[str, list[list[str]]] = defaultdict(list)
    heading = None
    for line in map(str.strip, text.splitlines()):
        if line.lower() in _SECTIONS:
            heading = line.lower()
        elif line and not line.startswith(("//", "/knowledge")):
            if heading is None:
                raise ValueError(f"{line!r} stands under none of {', '.join(_SECTIONS)}")
            sections[heading].append([w.strip('"') for w in re.findall(r'"[^"]*"|\S+', line)])
    return sections


def parse_knowledge(text: str, known: Collection[str]) -> NamedKnowledge:
    """Parse a Tetrad knowledge file about the `known` variables. A fault raises ValueError.

    In a name, * is a wildcard, and a dot may stand for a space.
    """
    spelled = {name.replace(" ", "."): name for name in known} | {name: name for name in known}

    def names(words: list[str]) -> list[str]:
        found = []
        for word in map(normalised, words):
            pattern = re.compile(re.escape(word).replace(r"\*", ".*"))
            matches = []
            if "*" in word and word not in spelled:
                matches = [name for text, name in spelled.items() if pattern.fullmatch(text)]
            found += matches or [spelled.get(word, word)]
        return list(dict.fromkeys(found))

    sections = _sections(text)
    stated = NamedKnowledge()
    tiers: list[tuple[int, str, list[str]]] = []
    for first, *words in sections["addtemporal"]:
        if not (tier := re.fullmatch(r"(\d+)([*-]*)", first)):
            raise ValueError(f"a tier begins with its number, not {first!r}")
        tiers.append((int(tier[1]), tier[2], names(words)))
    for number, marks, members in tiers:
        stated.tiers += ((name, str(number)) for name in members)
        if "*" in marks:  # no arcs within the tier
            stated.forbidden += permutations(members, 2)
        if "-" in marks:  # arcs from this tier may not skip the next one
            later = [name for other, _, rest in tiers if other > number + 1 for name in rest]
            stated.forbidden += product(members, later)
    for direct, group, arcs in (
        ("forbiddirect", "forbiddengroup", stated.forbidden),
        ("requiredirect", "requiredgroup", stated.required),
    ):
        if len(sections[group]) % 2 or any(len(words) != 2 for words in sections[direct]):
            raise ValueError(f"{direct} takes two names a line, and {group} two lines a rule")
        sides = [([one], [other]) for one, other in sections[direct]]
        for parents, children in (
            *sides,
            *zip(sections[group][::2], sections[group][1::2], strict=True),
        ):
            pairs = list(product(names(parents), names(children)))
            # A wildcard may match both ends. A loop that is written out is kept, to be reported.
            arcs += (arc for arc in pairs if arc[0] != arc[1] or len(pairs) == 1)
    return stated
