"""Mirror play on the flows of a fixed set of paths.

The mirror map is quadratic, so that a path can be left entirely. It weighs each path by how fast
its cost responds to the flows that can move, which lets quiet and crowded trips share a step size.
"""

import math
from collections.abc import Callable
from typing import final

import numpy as np
from scipy import sparse

LinkCosts = Callable[[np.ndarray], np.ndarray]

_ROUNDS_PER_CHECK = 5
_SHORTEST_STEP, _LONGEST_STEP = 1e-30, 1e3


@final
class Choices:
    """The paths of the trips that have several, in the order of those trips.

    A link on all paths of a trip plays no part in its choice, so its flow there is `fixed`.
    """

    def __init__(
        self, uses: sparse.csr_array, trips: np.ndarray, flows: np.ndarray, link_flows: np.ndarray
    ) -> None:
        _, self._starts, self._trip, counts = np.unique(
            trips, return_index=True, return_inverse=True, return_counts=True
        )
        members = sparse.csr_array((np.ones(len(trips)), (self._trip, np.arange(len(trips)))))
        shared = sparse.csr_array(members @ uses)
        shared.data = np.where(shared.data == np.repeat(counts, np.diff(shared.indptr)), 1.0, 0.0)
        self._uses = uses - shared[self._trip]
        self._users = self._uses.T.tocsr()
        self._demand = self._total(flows)
        self._fixed = link_flows - self._users @ flows

    def play(
        self, link_costs: LinkCosts, flows: np.ndarray, target: float, rounds: int
    ) -> np.ndarray:
        """Play, with Nesterov's momentum, for `rounds` or until the gap here falls to `target`."""
        loads = self._loads(flows)
        weights = self._weights(link_costs, flows, loads)
        ahead, loads_ahead, step, streak = flows, loads, 1.0, 0
        for round_ in range(1, rounds + 1):
            new, new_loads, step = self._step(link_costs, ahead, loads_ahead, weights, step)
            # Momentum starts afresh whenever it has carried the flows uphill.
            streak = 0 if np.sum(weights * (ahead - new) * (new - flows)) > 0 else streak + 1
            momentum = streak / (streak + 3)
            ahead = new + momentum * (new - flows)
            loads_ahead = new_loads + momentum * (new_loads - loads)
            flows, loads = new, new_loads
            if round_ % _ROUNDS_PER_CHECK == 0:
                if np.sum(flows * self._excess(link_costs(loads))) <= target:
                    break
                step = min(1.2 * step, _LONGEST_STEP)
        return flows

    def _step(
        self,
        link_costs: LinkCosts,
        flows: np.ndarray,
        loads: np.ndarray,
        weights: np.ndarray,
        step: float,
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The flows and loads after a step, halved until costs respond as the weights allow."""
        costs = link_costs(loads)
        excess = self._excess(costs)
        while True:
            new = self._choice(weights * flows - step * excess, weights)
            new_loads = self._loads(new)
            response = np.sum((link_costs(new_loads) - costs) * (new_loads - loads))
            rounding = np.finfo(float).eps ** 2 * 100 * np.sum(costs * np.abs(loads))
            allowed = np.sum(weights * (new - flows) ** 2)
            if step * (response - rounding) <= allowed or step < _SHORTEST_STEP:
                return new, new_loads, step
            step /= 2

    def _weights(self, link_costs: LinkCosts, flows: np.ndarray, loads: np.ndarray) -> np.ndarray:
        """A diagonal that bounds the Hessian of Beckmann's objective near `flows`."""
        costs, demand = link_costs(loads), self._demand[self._trip]
        excess, path_costs = self._excess(costs), self._uses @ costs
        # A secant, since the slope on an empty link says nothing of what lies just ahead.
        unrest = math.sqrt(np.sum(flows * excess) / max(np.sum(flows * path_costs), 1e-300))
        reach = max(0.1 * unrest, 1e-6) * (self._users @ demand) + 1e-300
        slopes = (link_costs(loads + reach) - costs) / reach
        weights = self._uses @ (slopes * np.diff(self._users.indptr))
        # Where costs are constant, any weight serves that lets all of a trip's demand move.
        spread = np.maximum.reduceat(excess + 1e-9 * path_costs, self._starts)[self._trip]
        return np.maximum(weights, np.where(spread > 0, 0.01 * spread, 1) / demand)

    def _choice(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """`max(scores - level, 0) / weights`, at the level that meets each trip's demand.

        The level must lie near 0, or the small weight of a constant cost magnifies its rounding.
        """
        used = np.ones(len(scores), bool)
        while True:
            share = used / weights
            level = ((self._total(share * scores) - self._demand) / self._total(share))[self._trip]
            if not (dropped := used & (scores < level)).any():
                break
            used &= ~dropped
        flows = share * np.maximum(scores - level, 0)
        return flows * (self._demand / self._total(flows))[self._trip]

    def _excess(self, link_costs: np.ndarray) -> np.ndarray:
        """What each path costs beyond the cheapest of its trip."""
        costs = self._uses @ link_costs
        return costs - np.minimum.reduceat(costs, self._starts)[self._trip]

    def _loads(self, flows: np.ndarray) -> np.ndarray:
        return self._fixed + self._users @ flows

    def _total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._trip, values)
