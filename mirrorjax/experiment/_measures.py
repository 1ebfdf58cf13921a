"""What a run says about the game's equilibrium: the distance to it, V and the HJB residual."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray
from jaxtyping import Array

from mirrorjax.analysis import find_equilibrium
from mirrorjax.batching import evaluate, leading
from mirrorjax.dynamics import Run, as_setting, noise
from mirrorjax.experiment._batch import Batch
from mirrorjax.experiment._sweep import Sweep
from mirrorjax.mdg import MirrorDifferentialGame

_SKIPPED = "the distance, V and the HJB residual are not measured."


class Measurer:
    """Measures the chunks of one sweep. Successive chunks of the same games solve them once."""

    def __init__(self, sweep: Sweep) -> None:
        self.game_dims = [x.name for x in sweep.axes if x.varies_game and len(x.indices) > 1]
        self.solved: dict[tuple[bytes, ...], np.ndarray] = {}

    def measure(self, batch: Batch, run: Run) -> tuple[dict[str, xarray.Variable], list[str]]:
        """Variables to store beside the records, and notes on what they do and do not mean."""
        try:
            equilibrium = self._equilibrium(batch)
        except ValueError:
            return {}, [f"Where the game is too large to solve for an equilibrium, {_SKIPPED}"]
        found = np.asarray(np.isfinite(equilibrium).all(-1))
        lacking = [
            f"No equilibrium was found for a game that may not be monotone; for it, {_SKIPPED}"
        ]
        if not found.any():
            return {}, lacking
        # A game without one borrows any profile, and its measures are voided.
        stand_in = equilibrium if found.all() else batch.arguments["game"].sample(jax.random.key(0))
        variables, notes = _measures(batch, run, np.where(found[..., None], equilibrium, stand_in))
        dims = batch.sweep.names
        if not found.all():
            kept = xarray.Variable(dims, np.broadcast_to(found, run.batch_shape))
            variables = {name: x.where(kept) for name, x in variables.items()}
        solved = xarray.Variable([*dims, "coordinate"], equilibrium)
        solved = solved.isel({dim: 0 for dim in dims if dim not in self.game_dims})
        return {"equilibrium": solved, **variables}, notes + lacking * (not found.all())

    def _equilibrium(self, batch: Batch) -> np.ndarray:
        """One for each game, with an axis for each of the sweep's."""
        games = tuple(np.asarray(x.indices).tobytes() for x in batch.sweep.axes if x.varies_game)
        if games not in self.solved:
            found = np.asarray(find_equilibrium(batch.arguments["game"]))
            self.solved = {games: np.array(found, ndmin=len(batch.sweep.axes) + 1)}
        return self.solved[games]


def _measures(
    batch: Batch, run: Run, equilibrium: np.ndarray
) -> tuple[dict[str, xarray.Variable], list[str]]:
    game, dims = batch.arguments["game"], batch.sweep.names
    equilibrium = equilibrium.reshape(*game.batch_shape, -1)

    temperature = as_setting(batch.arguments.get("temperature", 1.0), "temperature", game.space)
    eps, notes = _noise_level(batch.arguments.get("noise"))
    mdg = MirrorDifferentialGame(game, batch.arguments["mirror"], run.times.max(), equilibrium, eps)
    if timed := run.has_time_axis:
        mdg, schedule = mdg[..., None], temperature.schedule[..., None]
        temperature = dataclasses.replace(temperature, schedule=schedule)
    distance, lyapunov, residual = map(
        np.asarray,
        evaluate(
            _measure_state,
            mdg=mdg,
            time=leading(run.times),
            strategy=leading(run.strategies, 1),
            score=leading(run.scores, 1),
            temperature=temperature,
        ),
    )
    over_time = [*dims, "time"] if timed else dims
    variables: dict[str, xarray.Variable] = {
        "distance": xarray.Variable(over_time, distance, {"long_name": "distance to equilibrium"}),
        "lyapunov": xarray.Variable(over_time, lyapunov, {"long_name": "V, summed over players"}),
        "hjb_residual": xarray.Variable(
            dims, residual.max(-1) if timed else residual, {"long_name": "largest HJB residual"}
        ),
    }
    notes.insert(0, "The distance and V refer to the equilibrium found; a game may have others.")
    if "discount" in batch.arguments:
        notes.append(
            "A discount moves the rest point off the equilibrium, so the distance and V need not "
            "fall to zero."
        )
    return variables, notes


def _measure_state(
    mdg: MirrorDifferentialGame, time: Array, strategy: Array, score: Array, temperature: Any
) -> tuple[Array, Array, Array]:
    score = score / temperature.at(time.astype(score.dtype))
    return (
        jnp.linalg.norm(strategy - mdg.equilibrium),
        mdg.lyapunov(score).sum(),
        jnp.abs(mdg.hjb_residual(time, score)).max(),
    )


def _noise_level(given: Any) -> tuple[Any, list[str]]:
    """The `eps` of the differential game, which has one constant Hessian noise for all players."""
    if given is None:
        return 0.0, []
    notes = ["With noise, play keeps moving, so the distance and V need not fall to zero."]
    if isinstance(given, noise.Hessian) and (eps := getattr(given.eps, "steady", None)) is not None:
        return eps, notes
    return 0.0, [
        *notes,
        "The HJB residual is that of the equation without noise: the differential game has only "
        "Hessian noise with one constant eps.",
    ]
