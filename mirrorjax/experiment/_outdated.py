"""Whether the work in a folder is still what its config would compute."""

import contextlib
from collections.abc import Iterator

import numpy as np
import xarray

from mirrorjax.analysis import find_equilibrium
from mirrorjax.experiment._batch import Batch
from mirrorjax.experiment._chunk_file import read_variables
from mirrorjax.experiment._grid import Grid
from mirrorjax.experiment._plan import Plan
from mirrorjax.experiment._results import open_results
from mirrorjax.experiment._store import Store
from mirrorjax.experiment._summary import Finding
from mirrorjax.experiment._sweep import Sweep
from mirrorjax.games import AbstractGame
from mirrorjax.tuning import REVISION, changes_since

_ABOUT_THE_GAME = ("owner", "equilibrium")
_Stored = dict[str, xarray.Variable]


def find_changes(store: Store, plan: Plan) -> list[str]:
    """How the meaning of the config has changed since the folder was begun, as clauses."""
    if (revision := store.revision()) == REVISION:
        return []
    config, changes = store.config, {}
    with config.settings.arithmetic():
        for part, stored in _parts(store, plan):
            arguments = Batch.build(config, part).arguments
            found = changes_since(revision, arguments, config.settings.precision)
            if stored:
                found += _game_changes(arguments["game"], stored, config.settings.measures)
            changes |= dict.fromkeys(found)
    return list(changes)


def outdated_results(changes: list[str]) -> Finding:
    """What to tell the reader of finished results whose meaning has changed."""
    return Finding(
        False,
        "An earlier mirrorjax computed these results, and they are left as they are. This one "
        f"would give others: {'; '.join(changes)}. To get those, choose another folder with --out.",
    )


@contextlib.contextmanager
def mentioning_earlier_work(store: Store) -> Iterator[None]:
    """Add to the refusal of a config that an earlier release ran, into the folder of `store`."""
    try:
        yield
    except ValueError as error:
        revision = REVISION
        with contextlib.suppress(ValueError):  # the config's own mistake comes first
            revision = store.revision()
        if revision == REVISION:
            raise
        raise ValueError(
            f"{error} An earlier mirrorjax accepted this config, and may have given it another "
            f"meaning; its work in {store.folder} is left as it is."
        ) from None


def _parts(store: Store, plan: Plan) -> Iterator[tuple[Sweep, _Stored]]:
    """One start and seed of every game and swept value, and what is stored about those games."""
    sweep, finished = plan.sweep, store.is_finished()
    grid = store.stored_grid() or plan.grid
    missing, seen = set() if finished else set(store.missing(grid)), set()
    with contextlib.ExitStack() as stack:
        results = finished and stack.enter_context(
            open_results(store.results, create_default_indexes=False)
        )
        for index in range(grid.count):
            sides = _sides(sweep, grid, index)
            if (place := (index in missing, *(side.start for side in sides.values()))) in seen:
                continue
            seen.add(place)
            if results:
                stored = results.isel(sides).variables
            else:
                stored = {} if index in missing else read_variables(store.chunk(grid, index))
            indices = {name: range(side.start, side.stop) for name, side in sides.items()}
            about = {name: stored[name] for name in _ABOUT_THE_GAME if name in stored}
            yield sweep.first().part(**indices), about


def _sides(sweep: Sweep, grid: Grid, index: int) -> dict[str, slice]:
    sides = zip(sweep.axes, grid[index], strict=True)
    return {axis.name: side for axis, side in sides if axis.entry or axis.varies_game}


def _game_changes(game: AbstractGame, stored: _Stored, measured: bool) -> list[str]:
    size = sum(game.sizes)
    if np.count_nonzero(stored["owner"].values != "") != size:
        return ["the table of payoffs is now read as another game"]
    if not measured:
        return []
    try:
        now = np.asarray(find_equilibrium(game)).reshape(-1, size)
    except ValueError:  # too large to solve, then as now
        return []
    before = stored["equilibrium"].values[..., :size] if "equilibrium" in stored else now * np.nan
    tolerance = np.finfo(now.dtype).eps ** (1 / 3)
    if np.allclose(before.reshape(-1, size), now, tolerance, tolerance, equal_nan=True):
        return []
    return ["the measures refer to a point that is no longer the equilibrium found"]
