"""Time `query` against pgmpy's variable elimination, on the same questions in the same process."""

import gc
import time
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np

import islands
from scripts.measuring import markdown
from scripts.tables import standard_file

_NETWORKS = ("alarm", "hepar2", "andes")
_N_QUESTIONS = 300
_MAX_OBSERVED = 8

_Question = tuple[str, dict[str, str]]


def _questions(network: islands.Network, seed: int) -> list[_Question]:
    """Return random targets, each with some other cells of a sampled row as its evidence."""
    rng = np.random.default_rng(seed)
    rows = network.sample(_N_QUESTIONS, seed=seed).astype(str).to_dict("records")
    questions = []
    for row in rows:
        n_names = 1 + rng.integers(1, _MAX_OBSERVED + 1)
        target, *observed = rng.choice(network.variables, n_names, replace=False).tolist()
        questions.append((target, {name: row[name] for name in observed}))
    return questions


def _timed(ask: Callable[..., Any], questions: list[_Question]) -> tuple[float, list[Any]]:
    """Return the mean milliseconds of processor time for a question, and the answers."""
    gc.collect()  # or the garbage of one contender would count against the next
    started = time.process_time()
    answers = [ask(*question) for question in questions]
    return 1000 * (time.process_time() - started) / len(questions), answers


def _race(name: str) -> list[str]:
    from pgmpy.inference import VariableElimination  # a peer, which other studies do not need

    network = islands.load(standard_file(name))
    peer = VariableElimination(network.to_pgmpy())

    def ours(target: str, given: dict[str, str]) -> Any:
        return network.query(target, given=given)

    def theirs(target: str, given: dict[str, str]) -> Any:
        return peer.query([target], given, show_progress=False)

    rounds = [_questions(network, seed) for seed in range(4)]
    for ask in (ours, theirs):
        ask(*rounds[0][0])  # loads the compiled code
    first, *_, (last, answers) = (_timed(ours, questions) for questions in rounds)
    peers_time, expected = _timed(theirs, rounds[-1])
    pairs = zip(answers, expected, strict=True)
    gap = max(np.abs(own.to_numpy()[0, 1:] - other.values).max() for own, other in pairs)
    times = (f"{figure:.3f}" for figure in (first[0], last, peers_time))
    return [name, *times, f"{peers_time / last:.0f}", f"{gap:.0e}"]


def queries(_: Namespace) -> str:
    """Ask four rounds of new questions. pgmpy, which keeps nothing, answers only the last."""
    header = [
        "network",
        "ms, first round",
        "ms, fourth",
        "pgmpy, ms",
        "times sooner",
        "largest gap",
    ]
    return markdown(header, list(map(_race, _NETWORKS)))
