"""The population-based optimisers. Each proposes graphs and is then told their scores."""

from collections.abc import Callable

from islands.learning.optimisers.arc_models import Boa, Mimic, Pbil
from islands.learning.optimisers.eda import Eda
from islands.learning.optimisers.operators import Operators
from islands.learning.optimisers.optimiser import Optimiser
from islands.learning.optimisers.restarts import Restarts
from islands.learning.optimisers.water_cycle import WaterCycle

OPTIMISERS: dict[str, Callable[[Operators], Optimiser]] = {
    "wca": WaterCycle,
    "pbil": lambda operators: Eda(operators, Pbil(operators.evolution.learning_rate)),
    "mimic": lambda operators: Eda(operators, Mimic()),
    "boa": lambda operators: Eda(operators, Boa()),
    "restarts": Restarts,
}
