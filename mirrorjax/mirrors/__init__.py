"""Regularizers and their choice maps."""

from mirrorjax.mirrors._base import AbstractMirror
from mirrorjax.mirrors._entropy import Entropy
from mirrorjax.mirrors._euclidean import Euclidean
from mirrorjax.mirrors._geometry import Geometry, Mirrors, as_given, as_mirrors, check_hessian_noise
from mirrorjax.mirrors._kernel import AbstractKernel
from mirrorjax.mirrors._log_barrier import LogBarrier
from mirrorjax.mirrors._powers import growth
from mirrorjax.mirrors._quadratic import Quadratic
from mirrorjax.mirrors._regularizer import Regularizer
from mirrorjax.mirrors._tsallis import Tsallis

__all__ = [
    "AbstractKernel",
    "AbstractMirror",
    "Entropy",
    "Euclidean",
    "Geometry",
    "LogBarrier",
    "Mirrors",
    "Quadratic",
    "Regularizer",
    "Tsallis",
    "as_given",
    "as_mirrors",
    "check_hessian_noise",
    "growth",
]
