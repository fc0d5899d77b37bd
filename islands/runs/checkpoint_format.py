"""The names under which a checkpoint holds a record. docs/checkpoint.md describes them.

They are written out, so that renaming a field cannot change the format. A change here needs a new
version, and a migration. Options go by their public names.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from islands.imputation.completion import Imputation
from islands.knowledge.knowledge import Knowledge
from islands.runtime.progress import Progress
from islands.schema.dataset import MISSING, Dataset, Variable
from islands.schema.transform import Transform
from islands.scores import choose_score
from islands.state import State, as_bytes, from_bytes, part, under
from islands.tasks.bootstrap import BootstrapRecord
from islands.tasks.options import Options
from islands.tasks.problem import Problem
from islands.tasks.record import IslandStatus, Record
from islands.tasks.search import SearchRecord
from islands.version import __version__

FORMAT_VERSION = 3

_VARIABLE = ("name", "kind", "states", "cut_points", "n_missing", "missing_tokens", "place")
_MEASUREMENT = ("curved_parents",)
_TRANSFORM = ("centre", "scale", "log_shift", "low", "high", "knots")
_ISLAND = ("algorithm", "score", "migrants", "useful_migrants", "migrant_gain")
_GAIN = ("gain_score", "gain_epoch", "gain_descents")
_PROGRESS = ("status", "reason", "task", "ranks", "seconds", "epoch", *_GAIN)
_KNOWLEDGE = ("required", "forbidden", "start")
# Each kind of record, and the arrays that it adds under its own name.
_KINDS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "run": (SearchRecord, ()),
    "bootstrap": (BootstrapRecord, ("wanted", "threshold", "done", "votes")),
}
_SMALL_MISSING = 255


def _fields(holder: Any, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(holder, name) for name in names}


def _variable_fields(variable: Variable) -> dict[str, Any]:
    fields = _fields(variable, (*_VARIABLE, "sources", "dtype", "date_format"))
    if variable.transform:
        fields |= _fields(variable, _MEASUREMENT)
        fields["transform"] = _fields(variable.transform, _TRANSFORM)
    return fields


def _variable_from(transform: dict[str, Any] | None = None, **fields: Any) -> Variable:
    return Variable(**fields, transform=Transform(**transform) if transform else None)


def record_arrays(record: Record) -> State:
    dataset, knowledge = record.problem.dataset, record.problem.knowledge
    metadata = {
        "written_by": __version__,
        "kind": record.kind,
        "options": record.problem.options.flat(),
        "source": dataset.source,
        "variables": list(map(_variable_fields, dataset.variables)),
        "left_out": dataset.left_out,
        "notes": dataset.notes,
        "warnings": dataset.warnings,
        "max_parents": knowledge.max_parents,
        "score": record.score,
        "progress": _fields(record.progress, _PROGRESS),
        "islands": [_fields(island, _ISLAND) for island in record.islands],
    }
    is_small = dataset.arity.max() < _SMALL_MISSING
    findings = _fields(record, _KINDS[record.kind][1])
    return {
        "metadata": as_bytes(metadata),
        "codes": dataset.codes.astype(np.uint8) if is_small else dataset.codes,
        **_fields(dataset, ("values", "experiments", "targets")),
        **_fields(knowledge, _KNOWLEDGE),
        "arcs": record.arcs,
        "improvements": record.improvements,
        **under("imputation", record.imputation.arrays() if record.imputation else {}),
        **under(record.kind, {name: np.asarray(value) for name, value in findings.items()}),
    }


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def _problem_from(arrays: State, metadata: dict[str, Any]) -> Problem:
    codes = arrays["codes"].astype(np.uint16)
    if arrays["codes"].dtype == np.uint8:
        codes[codes == _SMALL_MISSING] = MISSING
    variables = [_variable_from(**variable) for variable in metadata["variables"]]
    rest = metadata["left_out"], metadata["notes"], arrays["experiments"], arrays["targets"]
    dataset = Dataset(metadata["source"], variables, codes, arrays["values"], *rest)
    dataset.warnings = metadata["warnings"]
    options = Options.of(**{name: _as_tuples(v) for name, v in metadata["options"].items()})
    required, forbidden, start = (arrays[name] for name in _KNOWLEDGE)
    knowledge = Knowledge(
        len(variables), metadata["max_parents"], required, forbidden, start, dataset.targets
    )
    score = choose_score(options.scoring, dataset)
    return Problem(options, dataset, score, knowledge)


def record_from(arrays: State) -> Record:
    metadata, imputation = from_bytes(arrays["metadata"]), part("imputation", arrays)
    findings = part(metadata["kind"], arrays)
    return _KINDS[metadata["kind"]][0](
        _problem_from(arrays, metadata),
        arrays["arcs"],
        metadata["score"],
        Progress(**metadata["progress"]),
        Imputation.from_arrays(imputation) if imputation else None,
        [IslandStatus(**island) for island in metadata["islands"]],
        arrays["improvements"],
        **{name: array if array.ndim else array.item() for name, array in findings.items()},
    )
