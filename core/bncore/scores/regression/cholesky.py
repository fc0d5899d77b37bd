"""Small linear systems, solved by a Cholesky factor that skips redundant columns."""

import math

from bncore.arrays import Floats
from bncore.jit import routine


@routine
def factorise(matrix: Floats, size: int, tolerance: float) -> None:
    """Overwrite the lower triangle of a Gram matrix with its factor L.

    The diagonal gets the reciprocals of L's. A column of which the earlier ones leave less than
    the share `tolerance` gets 0 there, and so a coefficient of 0 in every solution.
    """
    for row in range(size):
        whole = matrix[row, row]
        for column in range(row + 1):
            entry = matrix[row, column]
            for earlier in range(column):
                entry -= matrix[row, earlier] * matrix[column, earlier]
            if column < row:
                matrix[row, column] = entry * matrix[column, column]
            else:
                matrix[row, row] = 1 / math.sqrt(entry) if entry > tolerance * whole else 0.0


@routine
def solve_lower(cholesky: Floats, size: int, vector: Floats) -> float:
    """Overwrite `vector` with L⁻¹ times it, and return the squared length of that."""
    squares = 0.0
    for row in range(size):
        entry = vector[row]
        for column in range(row):
            entry -= cholesky[row, column] * vector[column]
        vector[row] = entry * cholesky[row, row]
        squares += vector[row] * vector[row]
    return squares


@routine
def solve_upper(cholesky: Floats, size: int, vector: Floats) -> None:
    """Overwrite `vector` with the inverse of L's transpose times it."""
    for row in range(size - 1, -1, -1):
        vector[row] *= cholesky[row, row]
        for column in range(row):
            vector[column] -= cholesky[row, column] * vector[row]
