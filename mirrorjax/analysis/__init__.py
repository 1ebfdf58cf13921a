"""Equilibria, and what learning does near and far from them."""

from mirrorjax.analysis._basins import Basins, basins
from mirrorjax.analysis._classify import Classification, classify
from mirrorjax.analysis._invariants import coupling, invariant_density
from mirrorjax.analysis._lyapunov import lyapunov_exponents, volume_ratio
from mirrorjax.analysis._monotonicity import Monotonicity, monotonicity
from mirrorjax.analysis._pure import PureEquilibria, pure_equilibria
from mirrorjax.analysis._recurrence import recurrence
from mirrorjax.analysis._solve import Equilibrium, equilibrium, find_equilibrium, quantal_response
from mirrorjax.analysis._stability import Stability, stability
from mirrorjax.analysis._wardrop import wardrop

__all__ = [
    "Basins",
    "Classification",
    "Equilibrium",
    "Monotonicity",
    "PureEquilibria",
    "Stability",
    "basins",
    "classify",
    "coupling",
    "equilibrium",
    "find_equilibrium",
    "invariant_density",
    "lyapunov_exponents",
    "monotonicity",
    "pure_equilibria",
    "quantal_response",
    "recurrence",
    "stability",
    "volume_ratio",
    "wardrop",
]
