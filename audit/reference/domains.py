"""Strategy sets: the nearest point, and on bounded ones the least value of `<v, z>`."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray


@dataclass
class Domain:
    n: int
    bounded = False

    def project(self, x: ndarray) -> ndarray:
        return x

    def least(self, v: ndarray) -> ndarray:
        raise NotImplementedError


class Reals(Domain):
    pass


class Orthant(Domain):
    def project(self, x: ndarray) -> ndarray:
        return np.maximum(x, 0)


class Simplex(Domain):
    bounded = True

    def project(self, x: ndarray) -> ndarray:
        sums = np.sort(x)[..., ::-1].cumsum(-1)
        return np.maximum(x - ((sums - 1) / np.arange(1, self.n + 1)).max(-1, keepdims=True), 0)

    def least(self, v: ndarray) -> ndarray:
        return v.min(-1)


class Box(Domain):
    bounded = True

    def __init__(self, low: list[float], high: list[float]) -> None:
        self.n, self.low, self.high = len(low), np.array(low), np.array(high)

    def project(self, x: ndarray) -> ndarray:
        return x.clip(self.low, self.high)

    def least(self, v: ndarray) -> ndarray:
        return np.minimum(v * self.low, v * self.high).sum(-1)


@dataclass
class Ball(Domain):
    radius: float = 1
    bounded = True

    def project(self, x: ndarray) -> ndarray:
        return x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True) / self.radius, 1)

    def least(self, v: ndarray) -> ndarray:
        return -self.radius * np.linalg.norm(v, axis=-1)
