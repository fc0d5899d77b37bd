"""Gradient-boosted trees, from LightGBM (Ke and others 2017)."""

from typing import Any, NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.causal.regression.design import Predictors
from islands.common.errors import InputError

_MIN_LEAF_ROWS = 10
_SETTINGS = {
    "learning_rate": 0.15,
    "feature_fraction": 0.7,
    "num_leaves": 8,
    "min_data_in_leaf": _MIN_LEAF_ROWS,
    "lambda_l2": 5.0,  # keeps a leaf with one case of a rare state from taking a huge step
    "max_bin": 63,
    "feature_pre_filter": False,
    # More threads gain little on trees this small, and spin when the cores are shared.
    "num_threads": 1,
    "force_col_wise": True,
    "verbose": -1,
}
_MAX_TREES = 500
_PATIENCE = 15  # trees that may fail to improve the held-out loss


class Cases(NamedTuple):
    """Rows to fit trees to, or to judge them on."""

    predictors: Predictors
    target: Floats
    weights: Floats
    start: Floats  # the prediction that the trees add to


def _library() -> Any:
    """Import LightGBM, whose wheel counts on the system for OpenMP."""
    try:
        import lightgbm
    except OSError as error:
        raise InputError(
            f"LightGBM cannot be loaded ({error}). It needs the OpenMP library, which is the "
            "package libgomp1 on Debian and libgomp on Red Hat"
        ) from error
    return lightgbm


class Trees:
    """Trees that add to a prediction, for as long as they improve it in some held-out rows."""

    def __init__(self, training: Cases, held_out: Cases, *, is_binary: bool) -> None:
        self._n_trees = 0
        if len(training.target) < 2 * _MIN_LEAF_ROWS or not len(held_out.target):
            return
        lightgbm = _library()
        settings = _SETTINGS | {"objective": "binary" if is_binary else "l2"}
        _, arity, is_ordered = training.predictors
        categorical = np.flatnonzero((arity > 2) & ~is_ordered).tolist()

        def dataset(cases: Cases, reference: Any = None) -> Any:
            return lightgbm.Dataset(
                cases.predictors.values.T,
                cases.target,
                reference,
                weight=cases.weights,
                init_score=cases.start,
                categorical_feature=categorical,
                params=settings,
            )

        fitted = dataset(training)
        self._booster = booster = lightgbm.Booster(settings, fitted)
        booster.add_valid(dataset(held_out, fitted), "held out")
        least = booster.eval_valid()[0][2]
        for n_trees in range(1, _MAX_TREES + 1):
            if booster.update() or n_trees > self._n_trees + _PATIENCE:
                break
            if (loss := booster.eval_valid()[0][2]) < least:
                least, self._n_trees = loss, n_trees
        booster.free_dataset()

    def predict(self, rows: Predictors) -> Floats:
        """Return what the trees add in each row, to a mean or to the log odds."""
        if not (self._n_trees and rows.n_rows):
            return np.zeros(rows.n_rows)
        found = self._booster.predict(
            rows.values.T, num_iteration=self._n_trees, raw_score=True, num_threads=1
        )
        return np.asarray(found)
