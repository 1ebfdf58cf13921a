"""Mirror play as one writes it for Numba: a parallel loop over members, with scalar code inside."""

import diffrax
import numba
import numpy as np

TSIT5 = np.array([np.pad(row, (0, 6 - len(row))) for row in diffrax.Tsit5.tableau.a_lower])
"""Each row weighs the slopes for the next stage; the last gives the step."""


@numba.njit(fastmath=True, inline="always")
def _softmax(score: np.ndarray, strategy: np.ndarray) -> None:
    for first in (0, 3):
        top = max(score[first], score[first + 1], score[first + 2])
        for a in range(first, first + 3):
            strategy[a] = np.exp(score[a] - top)
        total = strategy[first] + strategy[first + 1] + strategy[first + 2]
        for a in range(first, first + 3):
            strategy[a] /= total


@numba.njit(parallel=True, fastmath=True)
def replicator(
    payoffs: np.ndarray, tableau: np.ndarray, starts: np.ndarray, dt: float, steps: int
) -> np.ndarray:
    """Tsit5 in the scores of a 3x3 zero-sum game."""
    ends, weights = np.empty_like(starts), (dt * tableau).astype(starts.dtype)
    for member in numba.prange(len(starts)):
        score, y = np.log(starts[member]), ends[member]
        stage, slopes = score.copy(), np.empty((6, 6), starts.dtype)
        for _ in range(steps):
            for s in range(6):
                _softmax(stage, y)
                for a in range(3):
                    row, column = payoffs[a], payoffs[:, a]
                    slopes[s, a] = row[0] * y[3] + row[1] * y[4] + row[2] * y[5]
                    slopes[s, 3 + a] = -(column[0] * y[0] + column[1] * y[1] + column[2] * y[2])
                for a in range(6):
                    total = score[a]
                    for earlier in range(s + 1):
                        total += weights[s, earlier] * slopes[earlier, a]
                    stage[a] = total
            for a in range(6):
                score[a] = stage[a]
        _softmax(score, y)
    return ends


@numba.njit(parallel=True, fastmath=True)
def noisy_cournot(
    margins: np.ndarray,
    inverse: np.ndarray,
    sigma: np.ndarray,
    starts: np.ndarray,
    dt: float,
    steps: int,
) -> np.ndarray:
    """Euler-Maruyama in the scores of two firms with four goods. Matrices have two blocks."""
    ends, kick = np.empty_like(starts), (np.sqrt(dt) * sigma).astype(starts.dtype)
    for member in numba.prange(len(starts)):
        score, y, normal = starts[member].copy(), ends[member], np.empty(8, starts.dtype)
        for step in range(steps + 1):
            for i in range(8):
                y[i] = 0
                for j in range(i // 4 * 4, i // 4 * 4 + 4):
                    y[i] += inverse[i, j] * score[j]
            if step == steps:
                break
            for i in range(8):
                normal[i] = np.random.standard_normal()
                score[i] += dt * (margins[i] - 2 * y[i] - y[(i + 4) % 8])
                for j in range(i // 4 * 4, i + 1):
                    score[i] += kick[i, j] * normal[j]
    return ends
