"""The result of a run."""

from typing import TYPE_CHECKING, Any, NamedTuple, final

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Bool, Float, PyTree, UInt32

from mirrorjax._arrays import Numbers, as_float, is_traced
from mirrorjax.dynamics._records import Point
from mirrorjax.dynamics._status import Status

if TYPE_CHECKING:
    import xarray

_PROFILES = ("strategies", "scores", "played", "average")
_PER_PLAYER = ("costs", "regret", "actions")


class End(NamedTuple):
    """All that one member needs to go on."""

    point: Point
    status: Array
    stream: UInt32[Array, " 2"] | None
    stepper: PyTree


class AbstractEnded(eqx.Module):
    """A batch of members that have come to an `end`, from which they can go on."""

    end: eqx.AbstractVar[End]

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape of the batch of members."""
        return self.end.status.shape

    @property
    def status(self) -> Status:
        """How each member ended."""
        return Status(self.end.status)

    @property
    def ok(self) -> Bool[Array, "*batch"]:
        """Which members have not failed."""
        return self.status == "ok"

    def mean(self, values: Numbers) -> Array:
        """The mean of `values` over the last batch axis, as an estimate of their expectation.

        Under `derivative="expected"` its derivatives are unbiased: they add the likelihood-ratio
        term of the sampled actions, with the mean of the other members as each one's baseline.

        >>> import mirrorjax as mj
        >>> decay = mj.games.affine([[1]], [0], mj.Reals(1))
        >>> run = mj.play(decay, mj.Euclidean(), [[1], [3]], 1, step_size=0.5)
        >>> print(run.mean(run.strategies))
        [1.]

        Args:
            values: Computed from each member's own records, `(*batch, ...)`.

        Returns:
            `values` without the last batch axis. One run has no such axis, and is its own mean.
        """
        array, batch = as_float(values, "values"), self.batch_shape
        if array.shape[: len(batch)] != batch:
            raise ValueError(
                f"`values` has shape {array.shape}, but must begin with the batch shape {batch}."
            )
        likelihood = getattr(self.end.stepper, "likelihood", None)
        if likelihood is not None:
            array = likelihood.weigh(array, self.end.stream)
        return array.mean(len(batch) - 1) if batch else array


@final
class Run(AbstractEnded):
    """The records of a batch of runs, each of shape `(*batch, time, ...)`.

    Pass it as the `start` of another call to continue from where it ended.
    """

    times: Array
    records: dict[str, PyTree]
    end: End
    names: tuple[str, ...] = eqx.field(static=True)
    has_time_axis: bool = eqx.field(static=True)
    sizes: tuple[int, ...] = eqx.field(static=True)
    player_names: tuple[str, ...] | None = eqx.field(static=True)
    action_names: tuple[tuple[str, ...] | None, ...] | None = eqx.field(static=True)

    def __getitem__(self, name: str) -> PyTree:
        if not isinstance(name, str) or name not in self.records:
            raise KeyError(
                f"{name!r} was not recorded. This run has {list(self.names)}; add it to `record`."
            )
        return self.records[name]

    def __contains__(self, name: str) -> bool:
        return name in self.records

    @property
    def strategies(self) -> Float[Array, "... n"]:
        """`run["strategies"]`."""
        return self["strategies"]

    @property
    def scores(self) -> Float[Array, "... n"]:
        """`run["scores"]`; on a simplex, up to a constant for each player."""
        return self["scores"]

    def to_xarray(self, **coords: Any) -> "xarray.Dataset":
        """The records as a labelled dataset.

        Name each batch axis in order: `rate=rates, start=range(100)`.

        A value of None numbers that axis, and so does giving no names at all.
        """
        import xarray

        batch = self.batch_shape
        coords = coords or {f"batch_{axis}": None for axis in range(len(batch))}
        labels = {
            name: np.arange(size) if given is None else np.asarray(given)
            for (name, given), size in zip(coords.items(), batch, strict=False)
        }
        labels = {name: x.ravel() if x.size == len(x) else x for name, x in labels.items()}
        if len(coords) != len(batch) or [x.shape for x in labels.values()] != [
            (size,) for size in batch
        ]:
            raise ValueError(
                f"`to_xarray` needs one named list of labels for each batch axis of {batch}, in "
                "order."
            )
        dims = (*labels, "time") if self.has_time_axis else tuple(labels)
        variables = {
            "ok": (tuple(labels), np.asarray(self.ok)),
            "status": (tuple(labels), np.asarray(self.status)),
        }
        for path, values in jax.tree.leaves_with_path(
            {name: self.records[name] for name in self.names}
        ):
            name = jax.tree_util.keystr(path, simple=True, separator="_")
            if name in variables:
                raise ValueError(
                    f"`to_xarray` cannot hold a record called {name!r}; give it another name."
                )
            own = [f"{name}_{axis}" for axis in range(values.ndim - len(dims))]
            own = (
                ["coordinate"] if name in _PROFILES else ["player"] if name in _PER_PLAYER else own
            )
            variables[name] = ((*dims, *own), np.asarray(values))
        return xarray.Dataset(
            variables, {**labels, **self._time_coords(dims), **self._profile_coords()}
        )

    def _time_coords(self, dims: tuple[str, ...]) -> dict[str, Any]:
        times, own_axes = np.asarray(self.times), int(self.has_time_axis)
        if times.ndim == own_axes:
            return {"time": times}
        return {
            "times": (
                dims,
                np.broadcast_to(times, self.batch_shape + times.shape[times.ndim - own_axes :]),
            )
        }

    def _profile_coords(self) -> dict[str, Any]:
        players = self.player_names or ["player"] * len(self.sizes)
        if self.player_names is None or len(set(players)) < len(players):  # labels must differ
            players = [f"{name or 'player'} {i + 1}" for i, name in enumerate(players)]
        known = self.action_names or [None] * len(self.sizes)
        actions = [
            names or map(str, range(1, size + 1))
            for names, size in zip(known, self.sizes, strict=True)
        ]
        return {
            "player": list(players),
            "owner": ("coordinate", np.repeat(players, self.sizes)),
            "action": ("coordinate", [name for names in actions for name in names]),
        }

    def __repr__(self) -> str:
        shapes = ", ".join(
            f"{name}={jax.tree.map(np.shape, self.records[name])}" for name in self.names
        )
        if is_traced((self.end.status, self.times)) or not self.times.size:
            return f"Run({shapes})"
        endings = ", ".join(f"{count:,} {cause}" for cause, count in self.status.counts().items())
        return f"Run(to time {np.max(self.times):g}; {endings}; {shapes})"
