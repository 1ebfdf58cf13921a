"""Regularizers and their choice maps."""

from mirrorjax.mirrors._base import AbstractMirror
from mirrorjax.mirrors._diagonal import DiagonalQuadratic
from mirrorjax.mirrors._entropy import Entropy
from mirrorjax.mirrors._euclidean import Euclidean
from mirrorjax.mirrors._geometry import Geometry, Mirrors, as_given, as_mirrors, check_hessian_noise
from mirrorjax.mirrors._kernel import AbstractKernel, Kick, scale_finite
from mirrorjax.mirrors._log_barrier import LogBarrier
from mirrorjax.mirrors._network import ConvexNetwork
from mirrorjax.mirrors._powers import growth
from mirrorjax.mirrors._quadratic import Quadratic
from mirrorjax.mirrors._regularizer import Regularizer
from mirrorjax.mirrors._tsallis import Tsallis
from mirrorjax.mirrors._weighted_entropy import WeightedEntropy

__all__ = [
    "AbstractKernel",
    "AbstractMirror",
    "ConvexNetwork",
    "DiagonalQuadratic",
    "Entropy",
    "Euclidean",
    "Geometry",
    "Kick",
    "LogBarrier",
    "Mirrors",
    "Quadratic",
    "Regularizer",
    "Tsallis",
    "WeightedEntropy",
    "as_given",
    "as_mirrors",
    "check_hessian_noise",
    "growth",
    "scale_finite",
]
