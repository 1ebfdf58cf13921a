"""What the maps with one weight for each coordinate share."""

from typing import Self

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array

from mirrorjax._arrays import Numbers, as_float, check_axes, require_positive
from mirrorjax.batching import assemble, leading
from mirrorjax.domains import AbstractDomain, Vector
from mirrorjax.mirrors._base import AbstractMirror
from mirrorjax.mirrors._powers import growth


class AbstractWeighted(AbstractMirror):
    """`h = sum weights * theta(y)`. A coordinate with a larger weight moves more slowly."""

    marker: Array
    weights: Array

    def __init__(self, weights: Numbers) -> None:
        weights = as_float(weights, "weights")
        check_axes(weights, "weights", None, meaning="one weight for each coordinate")
        valid = require_positive(weights, "weights", 1)
        self.marker, self.weights = assemble(valid, weights=leading(weights, 1))

    def moved(self, move: Self) -> Self:
        return type(self)(self.weights * growth(move.weights))

    def dilation(self) -> Self:
        return eqx.tree_at(lambda x: x.weights, self, jnp.ones_like(self.weights))

    def _weights_for(self, domain: AbstractDomain) -> Vector:
        self._check_size(self.weights.shape[-1], domain)
        return self.weights
