"""Replace the names and states that a file format cannot hold.

Each `as_...` function is the rule of one format. It returns valid text unchanged.
"""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

Rule = Callable[[str], str]

# Readers of BIF find its keywords even inside a longer word.
_BIF_KEYWORDS = re.compile("network|variable|probability|property|discrete|default|table|type")


def as_identifier(text: str) -> str:
    """Return an ASCII identifier that begins with a letter and contains no keyword of BIF."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    word = re.sub(r"\W", "_", plain, flags=re.ASCII)
    word = _BIF_KEYWORDS.sub(lambda found: found[0].capitalize(), word)
    return word if word[:1].isalpha() else f"X{word}"


def as_label(text: str) -> str:
    """Return a state that is valid in BIF, which is an identifier or a whole number.

    An interval stays readable: (1, 2] becomes over_1_to_2.
    """
    if re.fullmatch("0|[1-9][0-9]{0,8}", text):
        return text
    if bin_edges := re.fullmatch(r"\((\S+), (\S+)[\])]", text):
        low, high = (edge.replace("-", "minus") for edge in bin_edges.groups())
        text = f"over_{low}_to_{high}".removeprefix("over_minusinf_").removesuffix("_to_inf")
    return as_identifier(text)


def as_one_line(text: str) -> str:
    """Remove control characters, which XML forbids, and collapse white space, as its readers do."""
    return " ".join(re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", text).split()) or "_"


def as_model_string_name(text: str) -> str:
    """Replace the brackets and separators that a model string reserves."""
    return re.sub(r"[][|:]", "_", as_one_line(text))


def as_dot_name(text: str) -> str:
    """Replace backslashes, which DOT cannot always quote, colons, and a leading percent sign.

    Graphviz takes a colon for a port, and a leading percent sign for an anonymous node.
    """
    return re.sub(r"[\\:]|^%", "_", as_one_line(text))


def as_dagitty_name(text: str) -> str:
    """Replace backslashes, and the names `node` and `graph`, which dagitty refuses even quoted."""
    name = as_one_line(text).replace("\\", "_")
    return f"{name}_" if name in ("node", "graph") else name


def as_tetrad_name(text: str) -> str:
    """Replace the spaces and punctuation at which Tetrad splits names, and a leading bracket.

    Tetrad reads (x) as a latent variable and [x] as a selection variable.
    """
    return re.sub(r"[ ,;:]|^[(\[]", "_", as_one_line(text))


def stand_ins(texts: list[str], rule: Rule) -> list[str]:
    """Return a distinct replacement for each text, which obeys the rule.

    A text that obeys it already is kept. Replacements that would collide get _2, _3 and so on.
    """
    taken = {text for text in texts if rule(text) == text}
    written = []
    for text in texts:
        chosen = stem = rule(text)
        copy = 1
        while stem != text and chosen in taken:
            copy += 1
            chosen = f"{stem}_{copy}"
        taken.add(chosen)
        written.append(chosen)
    return written


def map_file(exported: Path) -> Path:
    """Return the path of the file that maps an export's original names to those written."""
    return exported.with_name(exported.name + ".names.csv")
