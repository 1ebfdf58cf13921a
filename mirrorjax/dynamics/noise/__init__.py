"""The noise `sigma dW` of stochastic mirror play."""

from mirrorjax.dynamics.noise._additive import Additive
from mirrorjax.dynamics.noise._hessian import Hessian

__all__ = ["Additive", "Hessian"]
