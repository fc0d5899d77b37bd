"""The population-based optimisers. Each proposes graphs and is then told their scores."""

from collections.abc import Callable

from islands.optimisers.arc_models import Boa, Mimic, Pbil
from islands.optimisers.eda import Eda
from islands.optimisers.operators import Operators
from islands.optimisers.optimiser import Optimiser
from islands.optimisers.restarts import Restarts
from islands.optimisers.water_cycle import WaterCycle

OPTIMISERS: dict[str, Callable[[Operators], Optimiser]] = {
    "wca": WaterCycle,
    "pbil": lambda operators: Eda(operators, Pbil(operators.evolution.learning_rate)),
    "mimic": lambda operators: Eda(operators, Mimic()),
    "boa": lambda operators: Eda(operators, Boa()),
    "restarts": Restarts,
}
