"""Fit the formula of a derived column: a weighted sum of its sources, or a product of powers."""

import numpy as np

from bncore.arrays import Floats, Ints
from islands.data.schema.dataset import Dataset
from islands.data.schema.transform import Transform
from islands.model.families.family import Identity, Product, Sum

_MAX_ERROR = 0.05  # in standard deviations of the column; it leaves room for rounding
_ROUNDING_LOSS = 1.5  # round weights are preferred unless their error is this many times as large
_FLOAT_ERROR = 1e-12


def _standard_deviation(values: Floats) -> float:
    """Return the standard deviation, rescaling first since the square of 1e-300 underflows."""
    unit = np.abs(values).max() or 1.0
    return float((values / unit).std() * unit)


def _linear_fit(own: Floats, sources: Floats) -> tuple[float, Floats]:
    """Return the least-squares constant and weights, as round numbers if those fit as well."""
    scales = np.array([_standard_deviation(source) or 1.0 for source in sources])
    centred = (sources.T - sources.mean(axis=1)) / scales
    weights = np.linalg.lstsq(centred, own - own.mean())[0] / scales
    allowed = (
        _ROUNDING_LOSS * _standard_deviation(own - weights @ sources)
        + _FLOAT_ERROR * np.abs(own).max()
    )
    for digits in range(1, 7):
        rounded = np.array([float(f"{weight:.{digits}g}") for weight in weights])
        if _standard_deviation(own - rounded @ sources) <= allowed:
            weights = rounded
            break
    errors = own - weights @ sources
    return (0.0 if np.abs(errors).mean() <= allowed else float(errors.mean())), weights


def _candidates(
    own: Floats, sources: Floats, parents: list[int], transform: Transform
) -> list[Identity]:
    """Fit a sum and, by regression on logarithms, a product. Keep those that use every source."""
    candidates: list[Identity] = [Sum(parents, *_linear_fit(own, sources), transform)]
    has_logs = (own != 0) & sources.all(axis=0)
    if has_logs.sum() > len(parents) + 1:
        own = own[has_logs]
        sources = sources[:, has_logs]
        log_constant, powers = _linear_fit(np.log(np.abs(own)), np.log(np.abs(sources)))
        product = Product(parents, float(np.exp(log_constant)), powers, transform)
        signs = np.sign(product.response(dict(zip(parents, sources, strict=True))))
        if signs @ np.sign(own) < 0:
            product.constant *= -1
        candidates.append(product)
    return [candidate for candidate in candidates if candidate.weights.all()]


def fit_identity(
    dataset: Dataset, node: int, parents: list[int], intervention_rows: Ints
) -> Identity | None:
    """Return a variable's formula, or None unless it is derived from just these parents.

    It is fitted to the rows as they were observed, since imputed cells need not obey it.
    """
    variables = dataset.variables
    transform = variables[node].transform
    names = {variables[parent].name for parent in parents}
    if not (transform and names and names == set(variables[node].sources)):
        return None
    members = [node, *parents]
    if any(variables[member].states for member in members):
        return None
    values = dataset.values[np.searchsorted(dataset.data.continuous, members)]
    is_usable = np.isnan(values).sum(axis=0) == 0
    is_usable[intervention_rows] = False
    for member, column in zip(members, values, strict=True):
        is_usable &= ~variables[member].profile.is_outlier(column)
    if is_usable.sum() <= len(members):
        return None
    own = values[0, is_usable]
    sources = values[1:, is_usable]
    columns = dict(zip(parents, sources, strict=True))
    best = None
    error_to_beat = _MAX_ERROR * _standard_deviation(own)
    with np.errstate(all="ignore"):  # the wrong form may overflow, and is then not chosen
        for candidate in _candidates(own, sources, parents, transform):
            error = _standard_deviation(own - candidate.response(columns))
            if error < error_to_beat:
                best = candidate
                # The sum comes first, and a product replaces it only by fitting clearly better.
                error_to_beat = error / _ROUNDING_LOSS - _FLOAT_ERROR * _standard_deviation(own)
    return best
