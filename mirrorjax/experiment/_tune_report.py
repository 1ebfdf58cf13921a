"""What tuning gained, in words and figures."""

import math

import jax
import numpy as np
import xarray
from matplotlib.figure import Figure

from mirrorjax import plot
from mirrorjax.domains import PerPlayer
from mirrorjax.experiment._figures import Picture
from mirrorjax.experiment._report import Section
from mirrorjax.experiment._summary import CURVES, Finding, Summary, number
from mirrorjax.games import AbstractGame
from mirrorjax.tuning import Tuned

TUNED = "tuned.json"
LEARNERS = ("untuned", "tuned")
FILES = ("learning_curve.png", "comparison.png", "geometry.png")
_MOST_PLAYERS = 4
_FIXED = (".marker", ".times", ".period")


def describe_tuning(tuned: Tuned, game: AbstractGame, results: xarray.Dataset) -> Section:
    """The section of a report. `results` holds runs of both `LEARNERS`; `game` is one of theirs."""
    error = "gap" if "gap" in results else "residual"
    held_out = tuned.held_out_loss is not None
    members = f"{'held-out' if held_out else 'training'} members"
    curve, comparison = (Figure(figsize=(9, 4), layout="constrained") for _ in range(2))
    plot.learning_curve(tuned, ax=curve.add_subplot())
    plot.convergence(results, error, by="learner", ax=comparison.add_subplot())
    pictures = [
        Picture.of(curve, "learning_curve", f"The loss, {results.attrs['loss']}, during tuning."),
        Picture.of(
            comparison,
            "comparison",
            f"The {error} before and after: the median of the {members}, and their 10% to 90%.",
        ),
        _geometry(tuned, game),
    ]
    return Section("Tuning", _summary(tuned, results, members), pictures)


def _summary(tuned: Tuned, results: xarray.Dataset, members: str) -> Summary:
    baseline, loss = tuned.baseline or tuned, results.attrs["loss"]
    last, rows = results.isel(time=-1), []
    for name, learner in zip(LEARNERS, (baseline, tuned), strict=True):
        row = {"learner": name} | {
            x.replace("_", " "): _option(v) for x, v in learner.options.items()
        }
        own = last.sel(learner=name)
        row["failed"] = f"{np.sum(~own['ok'].values):,}"
        for curve in (curve for curve in CURVES if curve in own):
            row[curve.replace("_", " ")] = number(own[curve].median().item(), ".2e")
        rows.append(row)
    before, after = (
        x.loss if x.held_out_loss is None else x.held_out_loss for x in (baseline, tuned)
    )
    factor = math.exp(min(abs(before - after), 700))
    verdict = (
        f"On the {members}, the tuned learner's {loss} is {float(f'{factor:.3g}'):,g} times "
        f"{'smaller' if after < before else 'larger'} than the untuned one's, in geometric mean."
    )
    notes = [
        *results.attrs["notes"].splitlines(),
        "The untuned map runs at its own best step size, or in a flow at the same speed.",
        f"To use the result, give `mirror` and `{next(iter(tuned.options))}` in a config as "
        f'{{ file = "{TUNED}" }}.',
    ]
    return Summary(
        {
            "Members": f"{last['ok'].size // 2:,}",
            "Iterations": f"{tuned.history['iteration'][-1]:,}",
        },
        f"At {plot.clock_name(results)} {last['time'].item():.10g}: medians over the {members}",
        list(rows[0]),
        [list(row.values()) for row in rows],
        notes,
        [Finding(after < before, verdict)],
    )


def _option(value: object) -> str:
    """The numbers of a step size or a schedule that can be learned."""
    leaves = jax.tree.leaves_with_path(value)
    numbers = [x for path, x in leaves if not jax.tree_util.keystr(path).endswith(_FIXED)]
    return ", ".join(f"{x:.4g}" for x in np.hstack(numbers)[:8])


def _geometry(tuned: Tuned, game: AbstractGame) -> Picture:
    own_maps = isinstance(tuned.mirror, PerPlayer)
    count = min(len(game.sizes), _MOST_PLAYERS) if own_maps or len(set(game.sizes)) > 1 else 1
    columns = min(count, 2)
    figure = Figure(figsize=(5.5 * columns, 4.6 * -(-count // columns)), layout="constrained")
    for player in range(count):
        ax = figure.add_subplot(-(-count // columns), columns, player + 1)
        mirror = tuned.mirror[player] if isinstance(tuned.mirror, PerPlayer) else tuned.mirror
        actions = game.action_names[player] if game.action_names else None
        plot.geometry(mirror, game.domains[player], actions=actions, ax=ax)
        if count > 1:
            name = game.player_names[player] if game.player_names else f"player {player + 1}"
            ax.set_title(name, fontsize=10, parse_math=False)
    caption = "The learned geometry: how a step in scores becomes a step in strategies."
    if game.domains[0].dimension == 2:
        caption += " Equal signals cause the steps in one ellipse; Euclidean play has circles."
    return Picture.of(figure, "geometry", caption)
