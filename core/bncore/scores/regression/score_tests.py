"""Score tests (Rao 1948): what a further parent would explain, judged at the present fit.

Each takes a family's residuals and weights, and gives sums of squares. Half of such a sum, over
the residuals' variance, is about the likelihood that the parent would gain.
"""

from bncore.arrays import Floats, Singles, Unsigned
from bncore.jit import inlined, routine
from bncore.scores.regression.backfitting import TINY
from bncore.scores.regression.cholesky import solve_lower
from bncore.scores.regression.family_rows import FamilyRows, line_at
from bncore.scores.regression.splines import FIRST_TERM, factorise_block, project_on_block


@routine
def block_coordinates(
    rows: FamilyRows,
    place: int,
    residuals: Singles,
    weights: Singles,
    n_terms: int,
    are_weights_new: bool,
    cholesky: Floats,
    coordinates: Floats,
) -> None:
    """Set the residuals' coordinates in the orthonormal block of one continuous parent.

    Unless the weights are new, `cholesky` is that block's Cholesky factor from the last call.
    """
    n_slots = rows.sizes[0].slots
    line = line_at(rows, place)
    positions = rows.positions[place]
    if are_weights_new:
        constant = rows.lines[0]
        factorise_block(line, positions, constant, weights, n_slots, n_terms, coordinates, cholesky)
    project_on_block(line, positions, residuals, weights, n_slots, n_terms, coordinates)
    solve_lower(cholesky, FIRST_TERM + n_terms, coordinates)


@inlined
def _explained(weights: Floats, sums: Floats) -> float:
    """Return the sum of squares between groups with these total weights and residuals."""
    squares = weight = residual = 0.0
    for group in range(len(weights)):
        squares += sums[group] ** 2 / (weights[group] + TINY)
        weight += weights[group]
        residual += sums[group]
    return squares - residual**2 / (weight + TINY)


@routine
def explained_by_states(
    codes: Unsigned,
    n_states: int,
    rows: FamilyRows,
    residuals: Singles,
    weights: Singles,
    is_within_cells: bool,
    by_state: Floats,
) -> float:
    """Return what a categorical variable explains, overall or as an interaction with the cells.

    `by_state` has two rows, and is left with each state's weight and sum in the last cell.
    """
    sizes = rows.sizes[0]
    state_weights = by_state[0, :n_states]
    state_sums = by_state[1, :n_states]
    last_row = len(codes) - 1
    explained = 0.0
    for cell in range(sizes.cells if is_within_cells else 1):
        state_weights[:] = 0.0
        state_sums[:] = 0.0
        end = rows.cell_start[cell + 1] if is_within_cells else sizes.slots
        source = rows.source[rows.cell_start[cell] : end]
        own_weights = weights[rows.cell_start[cell] :]
        own_residuals = residuals[rows.cell_start[cell] :]
        for slot in range(len(source)):
            state = codes[min(source[slot], last_row)]
            state_weights[state] += own_weights[slot]
            state_sums[state] += own_weights[slot] * own_residuals[slot]
        explained += _explained(state_weights, state_sums)
    return explained
