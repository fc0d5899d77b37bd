"""A Bayesian network as a scikit-learn classifier and regressor.

Each learns a network over the columns of X and y together, and predicts y by inference. So any
value of X may be missing, when learning or when predicting.
"""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from bncore.arrays import Floats
from islands.api.estimator import NetworkEstimator, check_array
from islands.api.frames import own_column
from islands.api.quantiles import Quantiles
from islands.common.errors import InputError
from islands.common.settings import name_list
from islands.data.tables.loading import read_sheet
from islands.data.tables.settings import Reading

if TYPE_CHECKING:
    from pandas import DataFrame


def _features(X: Any) -> Any:
    """Return X as it is if it is a frame, and otherwise as an array that has been checked."""
    if hasattr(X, "columns"):
        return X
    check_array(X, min_columns=1)
    # Without a dtype of objects, numpy would turn the numbers of a list into text beside its texts.
    array = np.array(X, object) if isinstance(X, list | tuple) else np.asarray(X)
    if array.ndim != 2:
        raise InputError(f"X has shape {array.shape}. Reshape your data to rows and columns")
    check_array(array, min_columns=1)
    return array


def _as_frame(X: Any) -> "DataFrame":
    """Return a pandas frame of the features, whose rows are numbered and whose names are text."""
    own = X.reset_index(drop=True) if hasattr(X, "iloc") else X
    sheet = read_sheet(own, Reading(), known=[""])  # as for new rows, so that every row is kept
    return sheet.frame.set_axis(sheet.names, axis=1).reset_index(drop=True).infer_objects()


class _Supervised(NetworkEstimator):
    """What the classifier and the regressor share."""

    _target_option: ClassVar[str]  # the option of `learn` that gives y its kind

    def _learn_with(self, X: Any, y: Any, column: Any) -> None:
        """Learn from X and y, which has been checked and turned into `column`."""
        X = _features(X)
        frame = _as_frame(X)
        if len(frame) != len(column):
            raise InputError(f"X has {len(frame):,} rows, but y has {len(column):,}")
        if len(frame) == 1:
            raise InputError("a network cannot be learned from 1 sample")
        target = (
            y.name.strip() if isinstance(getattr(y, "name", None), str) and y.name.strip() else "y"
        )
        while target in frame.columns:
            target += "_"
        # Rows are cases to scikit-learn, which shuffles and splits them at will.
        options = {"lags": 0} | self._options()
        options[self._target_option] = [*name_list(options.get(self._target_option, ())), target]
        if options.get("columns"):
            options["columns"] = [*name_list(options["columns"]), target]
        elif not options.get("exclude") and all(dtype.kind in "iuf" for dtype in frame.dtypes):
            options["columns"] = [*frame.columns, target]  # even one that looks like a row number
        self._learn(frame.assign(**{target: column}), options)
        self._note_features(X, frame.shape[1])
        self.target_ = target
        self._names = list(frame.columns)

    def _predictions(self, X: Any, quantiles: Quantiles = None) -> "DataFrame":
        result = self._fitted()
        X = _features(X)
        frame = _as_frame(X)
        # Named columns are matched by name, and any others by position.
        if not (hasattr(X, "columns") and hasattr(self, "feature_names_in_")):
            self._check_width(frame.shape[1])
            frame = frame.set_axis(self._names, axis=1)
        elif not frame.columns.isin(self._names).any():
            raise InputError(
                f"X has none of the columns that were fitted, such as {self._names[0]!r}"
            )
        # With a column for the target, a table has a variable even if all features were left out.
        return result.predict(
            frame.assign(**{self.target_: np.nan}), self.target_, quantiles=quantiles
        )

    def _checked_y(self, y: Any) -> np.ndarray:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        values = column_or_1d(y, warn=True)
        assert_all_finite(values, input_name="y")
        return np.asarray(values)


class BayesianNetworkClassifier(ClassifierMixin, _Supervised):
    """A classifier that learns a network over X and y. It has the parameters of `BayesianNetwork`.

    Attributes:
        classes_: The distinct values of y, in order.
        result_: The `Result` of `fit`.
        target_: The name of y in it: its own if it is a named series, and otherwise "y".

    >>> X, y = garden.drop(columns="rain"), garden["rain"]
    >>> classifier = islands.BayesianNetworkClassifier(epochs=2).fit(X, y)
    >>> classifier.classes_.tolist(), classifier.predict_proba(X[:5]).shape
    (['no', 'yes'], (5, 2))
    """

    _target_option = "categorical"

    def fit(self, X: Any, y: Any) -> Self:
        """Learn a network from the features `X` and the classes `y`."""
        import pandas as pd

        values = self._checked_y(y)
        check_classification_targets(values)
        classes, codes = np.unique(values, return_inverse=True)
        self._learn_with(X, y, pd.Categorical.from_codes(codes, pd.Index(classes.tolist())))
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each of `classes_`."""
        import pandas as pd

        found = self._predictions(X).iloc[:, 1:].to_numpy()
        schema = self.result_.training.schema
        variable = schema.variables[schema.names.index(self.target_)]
        states = own_column(variable, np.arange(len(variable.states))).tolist()
        # A class has no state if all its rows were dropped, or its label was read as missing.
        aligned = pd.DataFrame(found, columns=states).reindex(columns=self.classes_.tolist())
        return aligned.fillna(0.0).to_numpy(copy=True)

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class BayesianNetworkRegressor(RegressorMixin, _Supervised):
    """A regressor that learns a network over X and y. It has the parameters of `BayesianNetwork`.

    Attributes:
        result_: The `Result` of `fit`.
        target_: The name of y in it: its own if it is a named series, and otherwise "y".

    >>> X, y = garden.drop(columns="growth"), garden["growth"]
    >>> regressor = islands.BayesianNetworkRegressor(epochs=2).fit(X, y)
    >>> mean, deviation = regressor.predict(X[:5], return_std=True)
    >>> mean.shape
    (5,)
    """

    _target_option = "numeric"

    def fit(self, X: Any, y: Any) -> Self:
        """Learn a network from the features `X` and the numbers `y`."""
        values = self._checked_y(y).astype(float)
        options = self._options()
        if options.get("bins") or str(options.get("score")).lower() in ("k2", "bdeu"):
            raise InputError("a regressor needs y to be continuous, but bins, k2 and bdeu cut it")
        self._learn_with(X, y, values)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Return each row's mean and, with `return_std`, its standard deviation."""
        found = self._predictions(X)
        mean = found[self.target_].to_numpy(float, copy=True)
        if not return_std:
            return mean
        # A constant y has a single state, and so no column for its deviation.
        return mean, np.zeros(len(mean)) + np.asarray(found.get(f"sd({self.target_})", 0.0))
