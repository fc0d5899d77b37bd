"""A network as a scikit-learn density estimator. It needs nothing of that library to be used."""

from dataclasses import dataclass, fields
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bncore.arrays import Floats
from islands.api.keywords import Duration, LearnKeywords, Names, Pairs
from islands.api.learning import learn
from islands.api.result import Result
from islands.errors import InputError, suggestion

if TYPE_CHECKING:
    from pandas import DataFrame

Randomness = int | np.random.RandomState | None


def _seed(random_state: Randomness) -> Any:
    if random_state is None or isinstance(random_state, Integral):
        return np.random.randint(2**31) if random_state is None else random_state
    if not isinstance(random_state, np.random.RandomState):
        raise InputError(
            f"random_state takes a whole number or a RandomState, not {random_state!r}"
        )
    return random_state.randint(2**31)


def _not_fitted() -> type[Exception]:
    try:
        from sklearn.exceptions import NotFittedError
    except ImportError:
        return InputError
    return NotFittedError


@dataclass(kw_only=True, eq=False, repr=False)
class BayesianNetwork:
    """A Bayesian network whose structure is learned, for `cross_val_score` and `GridSearchCV`.

    The parameters are options of `learn`, and None stands for its default. Two have scikit-learn's
    names: `criterion` is the score that the search maximises, and `random_state` the seed.
    `options` holds any others. After `fit`, `result_` is the `Result`.

    >>> network = islands.BayesianNetwork(max_parents=2, epochs=2).fit(garden[:1500])
    >>> network.score_samples(garden[1500:]).shape
    (500,)
    >>> network.sample(3).shape == garden[:3].shape
    True
    """

    criterion: str | None = None
    ess: float | None = None
    arc_price: float | None = None
    max_parents: int | None = None
    require: Pairs = None
    forbid: Pairs = None
    tiers: Pairs = None
    categorical: Names | None = None
    numeric: Names | None = None
    bins: int | None = None
    missing: str | None = None
    epochs: int | None = None
    time_limit: Duration | None = None
    random_state: Randomness = 0
    options: LearnKeywords | None = None

    def __repr__(self) -> str:
        changed = (f.name for f in fields(self) if getattr(self, f.name) is not f.default)
        return f"{type(self).__name__}({', '.join(f'{n}={getattr(self, n)!r}' for n in changed)})"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {parameter.name: getattr(self, parameter.name) for parameter in fields(self)}

    def set_params(self, **parameters: Any) -> Self:
        for name in parameters.keys() - (known := self.get_params()):
            raise InputError(f"there is no parameter {name!r}{suggestion(name, known)}")
        vars(self).update(parameters)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(categorical=True, string=True, allow_nan=True)
        return Tags("density_estimator", TargetTags(required=False), input_tags=inputs)

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn from a table. `y` is not used: a network models all of its columns."""
        given = self.get_params()
        others, random_state = given.pop("options") or {}, given.pop("random_state")
        given |= {"score": given.pop("criterion"), "seed": _seed(random_state)}
        result = learn(X, **{name: v for name, v in given.items() if v is not None} | others)
        if result.status == "stopped":  # or a grid search would go on to the next fit
            raise KeyboardInterrupt
        self.result_ = result
        self.n_features_in_ = len(result.variables) + len(result.summary["left_out"])
        vars(self).pop("feature_names_in_", None)
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.array(X.columns, object)
        return self

    def _fitted(self) -> Result:
        if not hasattr(self, "result_"):
            raise _not_fitted()(f"this {type(self).__name__} is not fitted yet: call fit first")
        return self.result_

    def score(self, X: Any, y: object = None) -> float:
        """The mean log-likelihood of a row."""
        return self._fitted().evaluate(X).log_likelihood

    def score_samples(self, X: Any) -> Floats:
        """Each row's log-likelihood."""
        return self._fitted().evaluate(X).by_row

    def sample(self, n_samples: int = 1, random_state: Randomness = None) -> "DataFrame":
        """Draw rows, by the estimator's own `random_state` unless another is given."""
        chosen = self.random_state if random_state is None else random_state
        return self._fitted().sample(n_samples, seed=_seed(chosen))
