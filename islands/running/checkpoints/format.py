"""The names under which a checkpoint stores a run. docs/checkpoint.md describes them.

The names are spelled out here, so that renaming a field elsewhere cannot change the format. Any
change to them needs a new `FORMAT_VERSION` and a migration. Options go by their public names,
and each stage names the arrays that it keeps.

An island's other arrays, such as its cache and the descent in progress, are *working state*. They
are stored under whatever names the code gives them, and only the same code reads them back.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from islands.common.state import Packed, State, as_bytes, from_bytes, inflated, part, under
from islands.data.knowledge.knowledge import Knowledge
from islands.data.knowledge.prior import Prior
from islands.data.schema.dataset import MISSING_CODE, Dataset, Variable
from islands.data.schema.monotone import MonotoneMap
from islands.data.schema.timing import Timing
from islands.data.schema.transform import Profile, Transform
from islands.learning.options import Options
from islands.learning.pairs.progress import ScanProgress
from islands.learning.problem import Problem
from islands.learning.scores import choose_score
from islands.learning.stages.pipeline import STAGES, applied
from islands.running.runtime.progress import Progress
from islands.running.tasks.bootstrap import BootstrapRecord
from islands.running.tasks.given import FitRecord
from islands.running.tasks.island_search import Search
from islands.running.tasks.record import IslandStatus, Record
from islands.running.tasks.search import SearchRecord
from islands.version import __version__

FORMAT_VERSION = 4
WORKING = "working"  # the group, within an island's, that holds its working state

# Each type of record, with the fields that it stores in a group named after its kind.
RECORD_TYPES: dict[type[Record], tuple[str, ...]] = {
    SearchRecord: (),
    BootstrapRecord: ("wanted", "threshold", "done", "votes", "graphs"),
    FitRecord: ("tested", "evidence"),
}

_VARIABLE = (
    "name",
    "kind",
    "states",
    "cut_points",
    "n_missing",
    "missing_tokens",
    "place",
    "sources",
    "dtype",
    "date_format",
    "lag",
    "is_ordinal",
)
_TIMING = ("n_lags", "penalty_factor", "time_column", "date_format", "max_step", "skips_weekends")
_TRANSFORM = ("centre", "scale", "log_shift", "origin", "width")
_PROFILE = ("low", "high", "point_mass", "spline_low", "spline_high", "resolution")
_DATASET = ("values", "experiments", "targets", "steps", "blocks")
_KNOWLEDGE = ("required", "forbidden", "start")
# These are stored only if they are not empty, and the first files of format 3 lack them.
_OPTIONAL_DATASET = ("positions",)
_OPTIONAL_KNOWLEDGE = ("tiers", "confounded")
_PRIOR = ("arcs", "probabilities")
_ISLAND_STATUS = ("algorithm", "score", "migrants", "useful_migrants", "migrant_gain")
_PROGRESS = (
    "status",
    "reason",
    "task",
    "ranks",
    "seconds",
    "preparation_seconds",
    "epoch",
    "gain_score",
    "gain_epoch",
    "gain_descents",
)
_PAIR_SCAN = (
    "isolated",
    "batches_done",
    "position",
    "share_of_epoch",
    "last_score",
    "seconds",
    "timed_work",
    "share_done",
    "seconds_left",
    "ranks",
)
# What an island of the search keeps from one release to the next.
_ISLAND_SCORES = ("best/scores", "optimiser/scores")
_ISLAND_ARRAYS = (
    *_ISLAND_SCORES,
    "best/parents",
    "optimiser/parents",
    "optimiser/guides",
    "optimiser/d_max",
    "optimiser/arc_keys",
    "optimiser/arc_probabilities",
)
_ISLAND_COUNTERS = ("descents", "migrants", "useful_migrants", "migrant_gain", "generator")

_MISSING_AS_UINT8 = 255


def _fields(holder: Any, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(holder, name) for name in names}


def continuous_fields(transform: Transform, profile: Profile) -> dict[str, Any]:
    """Return what is stored of a continuous variable, beyond what is of any variable."""
    untransformed = profile.untransformed and _fields(profile.untransformed, _TRANSFORM)
    return {
        "transform": _fields(transform, _TRANSFORM),
        "profile": _fields(profile, _PROFILE)
        | {
            "untransformed": untransformed,
            "normal_scores": profile.normal_scores and profile.normal_scores.to_json(),
        },
    }


def _variable_fields(variable: Variable) -> dict[str, Any]:
    fields = _fields(variable, _VARIABLE)
    if variable.transform:
        fields |= continuous_fields(variable.transform, variable.profile)
    return fields


def _variable_from(fields: dict[str, Any]) -> Variable:
    if "transform" not in fields:
        return Variable(**fields)
    other, scores = (fields["profile"][name] for name in ("untransformed", "normal_scores"))
    parts = {
        "untransformed": other and Transform(**other),
        "normal_scores": scores and MonotoneMap.from_json(scores),
    }
    profile = Profile(**fields["profile"] | parts)
    fields = fields | {"transform": Transform(**fields["transform"]), "profile": profile}
    return Variable(**fields)


def _metadata(record: Record) -> dict[str, Any]:
    dataset = record.problem.stated.dataset
    return {
        "written_by": __version__,
        "kind": record.kind,
        "options": record.problem.options.flat(),
        "source": dataset.source,
        "variables": list(map(_variable_fields, dataset.variables)),
        "left_out": dataset.left_out,
        "notes": dataset.notes,
        "warnings": dataset.warnings,
        "timing": _fields(dataset.timing, _TIMING),
        "max_parents": record.problem.knowledge.max_parents,
        "score": record.score,
        "has_stale_scores": record.has_stale_scores,
        "progress": _fields(record.progress, _PROGRESS),
        "islands": [_fields(island, _ISLAND_STATUS) for island in record.islands],
        "pair_scan": _fields(record.pair_scan, _PAIR_SCAN) if record.pair_scan else None,
    }


def record_arrays(record: Record) -> State:
    """Return the arrays that store a record, by their paths within the group `run`."""
    dataset = record.problem.stated.dataset
    fits_in_uint8 = dataset.arity.max() < _MISSING_AS_UINT8
    arrays = {
        "metadata": as_bytes(_metadata(record)),
        "codes": dataset.codes.astype(np.uint8) if fits_in_uint8 else dataset.codes,
        **_fields(dataset, _DATASET),
        **_fields(record.problem.knowledge, _KNOWLEDGE),
        "arcs": record.arcs,
        "improvements": record.improvements,
        **record.problem.kept,
    }
    optional = _fields(dataset, _OPTIONAL_DATASET)
    optional |= _fields(record.problem.knowledge, _OPTIONAL_KNOWLEDGE)
    arrays |= {name: array for name, array in optional.items() if len(array)}
    if prior := record.problem.knowledge.prior:
        arrays |= under("prior", _fields(prior, _PRIOR))
    for name, value in _fields(record, RECORD_TYPES[type(record)]).items():
        arrays[f"{record.kind}/{name}"] = np.asarray(value)
    return arrays


def _as_tuples(value: Any) -> Any:
    """Restore the tuples that JSON has turned into lists."""
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def _problem_from(arrays: State, metadata: dict[str, Any]) -> Problem:
    codes = arrays["codes"].astype(np.uint16)
    if arrays["codes"].dtype == np.uint8:
        codes[codes == _MISSING_AS_UINT8] = MISSING_CODE
    dataset = Dataset(
        source=metadata["source"],
        variables=list(map(_variable_from, metadata["variables"])),
        codes=codes,
        values=arrays["values"],
        left_out=metadata["left_out"],
        notes=metadata["notes"],
        experiments=arrays["experiments"],
        targets=arrays["targets"],
        warnings=metadata["warnings"],
        timing=Timing(**metadata["timing"]),
        steps=arrays["steps"],
        blocks=arrays["blocks"],
        **{name: arrays[name] for name in _OPTIONAL_DATASET if name in arrays},
    )
    options = Options.of(**{name: _as_tuples(value) for name, value in metadata["options"].items()})
    knowledge = Knowledge(
        n_nodes=dataset.n_nodes,
        max_parents=metadata["max_parents"],
        required=arrays["required"],
        forbidden=arrays["forbidden"],
        start=arrays["start"],
        targets=dataset.targets,
        n_exogenous=len(dataset.variables) - dataset.n_nodes,
        prior=Prior(**part("prior", arrays)),
        **{name: arrays[name] for name in _OPTIONAL_KNOWLEDGE if name in arrays},
    )
    groups = tuple(f"{group}/" for stage in STAGES for group in stage.groups)
    kept = {name: array for name, array in arrays.items() if name.startswith(groups)}
    score = choose_score(options.scoring, dataset)
    return applied(Problem(options, dataset, score, knowledge, kept=kept))


def record_from(arrays: State) -> Record:
    """Rebuild a record from the arrays that `record_arrays` gave."""
    metadata = from_bytes(arrays["metadata"])
    record_type = {known.kind: known for known in RECORD_TYPES}[metadata["kind"]]
    own_fields: dict[str, Any] = {
        name: array if array.ndim else array.item()
        for name, array in part(metadata["kind"], arrays).items()
    }
    return record_type(
        problem=_problem_from(arrays, metadata),
        arcs=arrays["arcs"],
        score=metadata["score"],
        progress=Progress(**metadata["progress"]),
        islands=[IslandStatus(**island) for island in metadata["islands"]],
        pair_scan=ScanProgress(**metadata["pair_scan"]) if metadata.get("pair_scan") else None,
        improvements=arrays["improvements"],
        has_stale_scores=metadata["has_stale_scores"],
        **own_fields,
    )


def island_arrays(state: Packed, task: str) -> Packed:
    """Return the arrays that store one rank's state, by their paths within its group.

    Only the search has islands worth keeping across releases. A round of imputation or a bootstrap
    replicate is short and can begin again, so all of its state is working state.
    """
    arrays = {}
    if task == Search.name and state:
        arrays = {name: state[name] for name in _ISLAND_ARRAYS if name in state}
    working = {f"{WORKING}/{name}": state[name] for name in state if name not in arrays}
    if arrays:
        arrays["counters"] = _lasting_counters(inflated(state["counters"]))
    return arrays | working


def _lasting_counters(stored: np.ndarray) -> np.ndarray:
    counters = from_bytes(stored)
    return as_bytes({name: counters[name] for name in _ISLAND_COUNTERS})


def island_from(arrays: State) -> State:
    """Rebuild a rank's state from its stored arrays, with the working state if that is there."""
    state = {name: arrays[name] for name in _ISLAND_ARRAYS if name in arrays}
    if "counters" in arrays:
        state["counters"] = _lasting_counters(arrays["counters"])
    return state | part(WORKING, arrays)


def without_scores(state: State) -> State:
    """Return a rank's state with NaN for its graphs' scores, so that they are computed again."""
    return state | {
        name: np.full_like(state[name], np.nan) for name in _ISLAND_SCORES if name in state
    }
