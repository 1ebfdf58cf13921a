"""What a run says about the game's equilibrium: the distance to it, V and the HJB residual."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import xarray
from jaxtyping import Array

from mirrorjax.analysis import find_equilibrium
from mirrorjax.domains import PerPlayer
from mirrorjax.dynamics import PowerLaw, Run, noise
from mirrorjax.experiment._batch import Batch
from mirrorjax.mdg import MirrorDifferentialGame

_SKIPPED = "so the distance, V and the HJB residual are not measured."


def measure(batch: Batch, run: Run) -> tuple[dict[str, xarray.Variable], list[str]]:
    """Variables to store beside the records, and notes on what they do and do not mean."""
    game, dims = batch.arguments["game"], [axis.name for axis in batch.sweep.axes]
    try:
        equilibrium = find_equilibrium(game)
    except ValueError:
        return {}, [f"The game is too large to solve for an equilibrium, {_SKIPPED}"]
    if not np.isfinite(np.asarray(equilibrium)).all():
        return {}, [f"No equilibrium was found (the game may not be monotone), {_SKIPPED}"]

    # With time first, every batched argument broadcasts against the records.
    def time_first(record: Array) -> Array:
        return jnp.moveaxis(record, -2, 0) if run.has_time_axis else record[None]

    def over_time(values: Array, meaning: str) -> xarray.Variable:
        variable = xarray.Variable(["time", *dims], np.asarray(values), {"long_name": meaning})
        return variable.transpose(..., "time") if run.has_time_axis else variable[0]

    times = run.times.reshape(-1, *[1] * len(dims))
    temperature = _per_coordinate(batch.arguments.get("temperature", 1.0), times, game.sizes)
    scores = time_first(run.scores) / temperature
    eps, notes = _noise_level(batch.arguments.get("noise"))
    mdg = MirrorDifferentialGame(game, batch.arguments["mirror"], times.max(), equilibrium, eps)
    distance = jnp.linalg.norm(time_first(run.strategies) - equilibrium, axis=-1)
    residual = jnp.abs(mdg.hjb_residual(times, scores)).max(-1)

    solved = np.asarray(equilibrium)
    own = [dim for dim, size in zip(dims, solved.shape[:-1], strict=False) if size > 1]
    variables = {
        "equilibrium": xarray.Variable(
            [*own, "coordinate"], solved.reshape(*(n for n in solved.shape[:-1] if n > 1), -1)
        ),
        "distance": over_time(distance, "distance to equilibrium"),
        "lyapunov": over_time(mdg.lyapunov(scores).sum(-1), "V, summed over players"),
        "hjb_residual": xarray.Variable(
            dims, np.asarray(residual.max(0)), {"long_name": "largest HJB residual"}
        ),
    }
    notes.insert(0, "The distance and V refer to the equilibrium found; a game may have others.")
    if "discount" in batch.arguments:
        notes.append(
            "A discount moves the rest point off the equilibrium, so the distance and V need not "
            "fall to zero."
        )
    return variables, notes


def _per_coordinate(option: Any, times: Array, sizes: tuple[int, ...]) -> Array:
    """A number, schedule or `PerPlayer` at `times`, with a last axis for the profile."""
    if isinstance(option, PerPlayer):
        parts = jnp.broadcast_arrays(*(_per_coordinate(each, times, sizes) for each in option))
        return jnp.repeat(jnp.concatenate(parts, -1), np.array(sizes), -1)
    return jnp.asarray(option(times) if callable(option) else option)[..., None]


def _noise_level(given: Any) -> tuple[Any, list[str]]:
    """The `eps` of the differential game, which has one constant Hessian noise for all players."""
    if given is None:
        return 0.0, []
    notes = ["With noise, play keeps moving, so the distance and V need not fall to zero."]
    if isinstance(given, noise.Hessian) and not isinstance(given.eps, PerPlayer | PowerLaw):
        return _per_coordinate(given.eps, jnp.zeros(()), ())[..., 0], notes
    return 0.0, [
        *notes,
        "The HJB residual is that of the equation without noise: the differential game has only "
        "Hessian noise with one constant eps.",
    ]
