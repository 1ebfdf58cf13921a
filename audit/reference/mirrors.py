"""Choice maps, and the scores that give a strategy."""

from typing import Any

import numpy as np
from numpy import ndarray
from scipy.special import expit

from audit.reference.domains import Ball, Box, Domain, Orthant


class Euclidean:
    steep = False

    def choice(self, x: ndarray, domain: Domain) -> ndarray:
        return domain.project(x)

    def score(self, y: ndarray, domain: Domain) -> ndarray:
        return y


class Quadratic:
    """On `Reals` only."""

    steep = False

    def __init__(self, matrix: ndarray) -> None:
        self.matrix, self.inverse = matrix, np.linalg.inv(matrix)

    def choice(self, x: ndarray, domain: Domain) -> ndarray:
        return np.matvec(self.inverse, x)

    def score(self, y: ndarray, domain: Domain) -> ndarray:
        return np.matvec(self.matrix, y)


class Entropy:
    steep = True

    def choice(self, x: ndarray, domain: Domain) -> ndarray:
        if isinstance(domain, Orthant):
            return np.exp(x)
        if isinstance(domain, Box):
            return domain.low + (domain.high - domain.low) * expit(x)
        weights = np.exp(x - x.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)

    def score(self, y: ndarray, domain: Domain) -> ndarray:
        return np.log((y - domain.low) / (domain.high - y) if isinstance(domain, Box) else y)


class Tsallis:
    """For `q` below 2, other than 1."""

    def __init__(self, q: Any) -> None:
        self.q = np.reshape(q, (-1, 1))
        self.steep = bool((self.q <= 1).all())

    def choice(self, x: ndarray, domain: Domain) -> ndarray:
        if isinstance(domain, Orthant):
            return _exp(x, self.q)
        if isinstance(domain, Box):
            pairs = np.stack([np.minimum(x, 0), np.minimum(-x, 0)], -1)
            widths = (domain.high - domain.low)[:, None]
            return domain.low + _share(pairs, widths, self.q[..., None])[..., 0]
        return _share(x - x.max(-1, keepdims=True), 1.0, self.q)

    def score(self, y: ndarray, domain: Domain) -> ndarray:
        if isinstance(domain, Box):
            return _log(y - domain.low, self.q) - _log(domain.high - y, self.q)
        return _log(y, self.q)


class LogBarrier(Tsallis):
    """On bounded domains only."""

    def __init__(self) -> None:
        super().__init__(0.0)

    def choice(self, x: ndarray, domain: Domain) -> ndarray:
        if isinstance(domain, Ball):
            square = domain.radius**2
            return square * x / (1 + np.sqrt(1 + square * (x**2).sum(-1, keepdims=True)))
        return super().choice(x, domain)

    def score(self, y: ndarray, domain: Domain) -> ndarray:
        if isinstance(domain, Ball):
            return 2 * y / (domain.radius**2 - (y**2).sum(-1, keepdims=True))
        return super().score(y, domain)


def _log(y: Any, q: ndarray) -> ndarray:
    return (y ** (q - 1) - 1) / (q - 1)


def _exp(x: ndarray, q: ndarray) -> ndarray:
    return np.maximum(1 + (q - 1) * x, 0) ** (1 / (q - 1))


def _share(x: ndarray, mass: Any, q: ndarray) -> ndarray:
    """`exp_q(x - level)` that adds up to `mass`, for `max(x) = 0`, by Newton's method."""
    level, target = -_log(mass, q), _log(mass, q)
    for _ in range(50):
        y = _exp(x - level, q)
        total = y.sum(-1, keepdims=True)
        change = (_log(total, q) - target) * total ** (2 - q) / (y ** (2 - q)).sum(-1)[..., None]
        level = level + change
        if not np.abs(change).max() > 1e-9:  # the next change would be its square
            break
    return _exp(x - level, q)
