"""The kinds of family that can be fitted and stored."""

from islands.model.families.derived import Product, Sum
from islands.model.families.family import Family
from islands.model.families.logistic import Logistic
from islands.model.families.ordinal import Ordinal
from islands.model.families.regression import Regression
from islands.model.families.table import ProbabilityTable
from islands.model.families.two_part import TwoPart

# A variable gets the first kind whose `fit` takes it without the score's regressions, or failing
# that, the first that takes it with them.
FAMILIES: list[type[Family]] = [
    ProbabilityTable,
    Sum,
    Product,
    Logistic,
    Ordinal,
    TwoPart,
    Regression,
]
