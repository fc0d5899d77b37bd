"""Give each point a cell of a grid to itself, near to where it is, so that no boxes overlap."""

import math

import numpy as np

from bncore.arrays import Floats, Ints

_CELLS_PER_POINT = 4
_SHAPE = 1.4  # the grid's width over its height


def spaced_out(points: Floats, cell: Ints) -> Ints:
    """Move each point to a grid cell of its own, and return the new coordinates.

    `points` has shape (points, 2), and `cell` is a cell's width and height. The grid is halved
    recursively. If one half has more points than cells, those nearest the other half move there.
    """
    area = _CELLS_PER_POINT * len(points) * cell.prod()
    shape = np.ceil(np.sqrt(area * np.array([_SHAPE, 1 / _SHAPE])) / cell)
    spots = ((points - points.min(axis=0)) / np.ptp(points, axis=0).clip(1e-9) * shape).tolist()
    placed = np.zeros((len(points), 2), np.int64)
    pending = [(list(range(len(points))), [0, 0], shape.astype(int).tolist())]
    while pending:
        members, low, high = pending.pop()
        if len(members) <= 1:
            for member in members:
                placed[member] = [
                    min(max(int(spots[member][k]), low[k]), high[k] - 1) for k in (0, 1)
                ]
            continue
        sides = [high[0] - low[0], high[1] - low[1]]
        axis = max((0, 1), key=lambda k: (sides[k] > 1, sides[k] * cell[k]))
        middle = low[axis] + sides[axis] // 2
        room = (middle - low[axis]) * sides[1 - axis]
        members.sort(key=lambda member: spots[member][axis])
        wanted = sum(spots[member][axis] < middle for member in members)
        n_first = min(max(wanted, len(members) - (math.prod(sides) - room)), room)
        first_high = high.copy()
        first_high[axis] = middle
        second_low = low.copy()
        second_low[axis] = middle
        pending.append((members[:n_first], low, first_high))
        pending.append((members[n_first:], second_low, high))
    return placed * cell
