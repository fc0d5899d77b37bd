"""Stand-ins for the names and labels that a file format cannot hold."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

Rule = Callable[[str], str]

# Readers of BIF find its keywords even inside a longer word.
_BIF_KEYWORDS = re.compile("network|variable|probability|property|discrete|default|table|type")


def as_identifier(text: str) -> str:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    word = _BIF_KEYWORDS.sub(
        lambda found: found[0].capitalize(), re.sub(r"\W", "_", plain, flags=re.A)
    )
    return word if word[:1].isalpha() else f"X{word}"


def as_label(text: str) -> str:
    """As an identifier, except that whole numbers may stay, and bins keep their sense."""
    if re.fullmatch("0|[1-9][0-9]{0,8}", text):
        return text
    if bin_edges := re.fullmatch(r"\((\S+), (\S+)[\])]", text):
        low, high = (edge.replace("-", "minus") for edge in bin_edges.groups())
        text = f"over_{low}_to_{high}".removeprefix("over_minusinf_").removesuffix("_to_inf")
    return as_identifier(text)


def as_one_line(text: str) -> str:
    """XML has no control characters, and its readers fold white space."""
    return " ".join(re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", text).split()) or "_"


def as_model_string_name(text: str) -> str:
    return re.sub(r"[][|:]", "_", as_one_line(text))


def as_dot_name(text: str) -> str:
    """DOT cannot quote every backslash, and takes `:` for a port and `%` for no name."""
    return re.sub(r"[\\:]|^%", "_", as_one_line(text))


def as_dagitty_name(text: str) -> str:
    """dagitty refuses a variable called `node` or `graph`, even in quotes."""
    name = as_one_line(text).replace("\\", "_")
    return f"{name}_" if name in ("node", "graph") else name


def as_tetrad_name(text: str) -> str:
    """Tetrad splits at spaces and punctuation, and reads (x) as latent and [x] as selected."""
    return re.sub(r"[ ,;:]|^[(\[]", "_", as_one_line(text))


def stand_ins(texts: list[str], rule: Rule) -> list[str]:
    """Distinct texts that obey the rule. One that does already is kept."""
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
    return exported.with_name(exported.name + ".names.csv")
