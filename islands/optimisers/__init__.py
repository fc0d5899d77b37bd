"""Population searches. Each proposes graphs and is told how they scored."""

from islands.optimisers.arc_models import Boa, Mimic, Pbil
from islands.optimisers.eda import Eda
from islands.optimisers.operators import Operators
from islands.optimisers.optimiser import Optimiser
from islands.optimisers.restarts import Restarts
from islands.optimisers.water_cycle import WaterCycle


def new_optimiser(algorithm: str, operators: Operators) -> Optimiser:
    if algorithm == "wca":
        return WaterCycle(operators)
    if algorithm == "restarts":
        return Restarts(operators)
    models = {"pbil": Pbil(operators.options.learning_rate), "mimic": Mimic(), "boa": Boa()}
    return Eda(operators, models[algorithm])
