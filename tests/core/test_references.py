"""Named tuples that compiled code holds by reference, and routines that it calls by address."""

import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

from bncore.arrays import Floats, Ints
from bncore.jit import routine
from bncore.references import by_reference
from bncore.shared_routines import ROUTINES, shared


@by_reference
class Inner(NamedTuple):
    values: Floats
    scale: float


@by_reference
class Outer(NamedTuple):
    inner: Inner
    addresses: Ints


class Extremes(NamedTuple):
    largest: float
    is_first: bool


@routine
def rescale(inner):
    for place in range(len(inner.values)):
        inner.values[place] *= inner.scale


@shared(1)
def extremes(outer: Outer, places: Ints, floor: int) -> Extremes:
    largest = float(floor)
    for place in places:
        largest = max(largest, outer.inner.values[place])
    return Extremes(largest, largest == outer.inner.values[0])


def new_outer():
    return Outer(Inner(np.array([1.0, 5.0, 2.0]), 3.0), np.zeros(2, np.int64))


@pytest.mark.parametrize("allocates", [False, True])
def test_a_kernel_changes_the_arrays_in_place_and_keeps_no_hold_on_them(allocates):
    @numba.njit(_nrt=allocates)
    def entry(outer):
        rescale(outer.inner)
        return outer.inner.values[1]

    outer = new_outer()
    assert entry(outer) == 15
    held = sys.getrefcount(outer.inner.values)
    assert entry(outer) == 45
    after = sys.getrefcount(outer.inner.values)
    assert after == held
    assert outer.inner.values.tolist() == [9, 45, 18]


def test_a_shared_routine_runs_only_once_it_is_linked():
    @numba.njit
    def entry(outer, places):
        return extremes(outer, places, np.int32(-1))

    outer = new_outer()
    places = np.array([0, 2], np.int32)
    with pytest.raises(RuntimeError, match="extremes is not linked"):
        entry(outer, places)
    ROUTINES[extremes].link(outer)
    assert entry(outer, places) == (2.0, False)
    assert entry(outer, places[:1]) == (1.0, True)
