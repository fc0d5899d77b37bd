"""A Bayesian network as a scikit-learn density estimator."""

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import InputTags, Tags
from sklearn.utils.validation import check_is_fitted

from bncore.arrays import Floats
from islands.api.evaluation import Evaluation
from islands.api.keywords import Duration, LearnKeywords, Names, Pairs, Weights
from islands.api.learning import learn
from islands.api.result import Result
from islands.common.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

Randomness = int | np.random.RandomState | None


def _seed(random_state: Randomness) -> Any:
    """Turn scikit-learn's `random_state` into a seed."""
    if random_state is None:
        return np.random.randint(2**31)
    if isinstance(random_state, Integral):
        return random_state
    if not isinstance(random_state, np.random.RandomState):
        raise InputError(
            f"random_state takes a whole number or a RandomState, not {random_state!r}"
        )
    return random_state.randint(2**31)


def check_array(table: Any, min_columns: int) -> None:
    """Refuse an array that no network can model, in the words that scikit-learn's checks expect."""
    if hasattr(table, "toarray"):
        raise InputError("sparse input is not supported; convert it with its toarray() method")
    if not isinstance(table, np.ndarray) or table.ndim != 2:
        return
    if np.iscomplexobj(table):
        raise InputError("Complex data not supported: a variable is real or categorical")
    if table.shape[1] < min_columns:
        raise InputError(
            f"the array has {table.shape[1]} feature(s) (shape={table.shape}) while a minimum of "
            f"{min_columns} is required."
        )


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkEstimator(BaseEstimator):
    """The parameters and the learning that the estimators share. See `BayesianNetwork`."""

    criterion: str | None = None
    ess: float | None = None
    arc_price: float | None = None
    max_parents: int | None = None
    require: Pairs = None
    forbid: Pairs = None
    tiers: Pairs = None
    prior: Weights = None
    categorical: Names | None = None
    numeric: Names | None = None
    bins: int | None = None
    missing: str | None = None
    epochs: int | None = None
    time_limit: Duration | None = None
    random_state: Randomness = 0
    options: LearnKeywords | None = None

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        tags.input_tags = InputTags(categorical=True, string=True, allow_nan=True)
        return tags

    def _options(self) -> dict[str, Any]:
        """Return the parameters that are not None, as keywords of `learn` without its seed."""
        parameters: dict[str, Any] = dict(self.get_params(deep=False))
        others = parameters.pop("options") or {}
        parameters["score"] = parameters.pop("criterion")
        del parameters["random_state"]
        return {name: value for name, value in parameters.items() if value is not None} | others

    def _learn(self, table: Any, options: dict[str, Any]) -> None:
        result = learn(table, **{"seed": _seed(self.random_state)} | options)
        if result.status == "stopped":  # pass Ctrl-C on, or a grid search would begin its next fit
            raise KeyboardInterrupt
        self.result_ = result

    def _note_features(self, X: Any, n_features: int) -> None:
        self.n_features_in_ = n_features
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.array(X.columns, object)

    def _check_width(self, n_features: int) -> None:
        if n_features != self.n_features_in_:
            raise InputError(
                f"X has {n_features} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )

    def _fitted(self) -> Result:
        check_is_fitted(self, "result_")
        return self.result_


class BayesianNetwork(DensityMixin, NetworkEstimator):
    """A Bayesian network whose structure is learned, for `cross_val_score` and `GridSearchCV`.

    The parameters are options of `learn`, and None selects the default of `learn`.

    Args:
        criterion: The score that the search maximises, which `learn` calls `score`.
        ess: The equivalent sample size of BDeu, and of the smoothing of probabilities.
        arc_price: The penalty for each arc, in nats.
        max_parents: The maximum number of parents of a variable.
        require: Arcs that must be present.
        forbid: Arcs that must be absent.
        tiers: Each variable's tier. No arc may point to an earlier tier.
        prior: The prior probabilities of some arcs.
        categorical: Columns to treat as categorical.
        numeric: Columns to treat as continuous.
        bins: Cut continuous columns into this many bins.
        missing: How to treat missing values: "impute", "state" or "drop".
        epochs: The budget of the search, in epochs.
        time_limit: The budget of the search, in seconds or as text such as "5m".
        random_state: The seed, or a `RandomState` from which to draw one.
        options: Any other options of `learn`.

    Attributes:
        result_: The `Result` of `fit`.
        n_features_in_: The number of columns that `fit` was given.
        feature_names_in_: Their names, if they had any.

    >>> network = islands.BayesianNetwork(max_parents=2, epochs=2).fit(garden[:1500])
    >>> network.score_samples(garden[1500:]).shape
    (500,)
    >>> network.sample(3).shape == garden[:3].shape
    True
    """

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn a network from the table `X`. `y` is ignored: a network models every column."""
        check_array(X, min_columns=2)
        self._learn(X, self._options())
        self._note_features(X, len(self.result_.variables) + len(self.result_.summary["left_out"]))
        return self

    def _evaluate(self, X: Any) -> Evaluation:
        result = self._fitted()
        # Named columns are matched by name, but an array's can only be matched by position.
        if isinstance(X, np.ndarray) and X.ndim == 2:
            self._check_width(X.shape[1])
        return result.evaluate(X)

    def score(self, X: Any, y: object = None) -> float:
        """Return the mean log-likelihood of the rows of `X`. `y` is ignored."""
        return self._evaluate(X).log_likelihood

    def score_samples(self, X: Any) -> Floats:
        """Return the log-likelihood of each row of `X`."""
        return self._evaluate(X).by_row

    def sample(self, n_samples: int = 1, random_state: Randomness = None) -> "DataFrame":
        """Draw `n_samples` rows, with the estimator's own `random_state` unless one is given."""
        chosen = self.random_state if random_state is None else random_state
        return self._fitted().sample(n_samples, seed=_seed(chosen))
