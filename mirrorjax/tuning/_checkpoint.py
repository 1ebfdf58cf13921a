"""Keeping the state of tuning in a file, so that an interrupted call can go on."""

import hashlib
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, final

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from mirrorjax.tuning._descent import Training
from mirrorjax.tuning._document import decode_array, encode_array, read_document, write_document
from mirrorjax.tuning._revision import FIRST_REVISION, REVISION

_FORMAT = "mirrorjax tuning checkpoint"
_SECONDS_BETWEEN_WRITES = 5.0
_ROUNDING = 1e-3  # relative; another machine's arithmetic passes


@final
class Checkpoint:
    """Holds the latest `state`, which on entry is the file's if there is one.

    Functions cannot be compared, so a call is known by some `exact` numbers, and by `rounded`
    ones that show what its functions do. `changes(revision)` says how it has changed since then.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None,
        state: Training,
        exact: PyTree,
        rounded: PyTree,
        changes: Callable[[int], list[str]],
    ) -> None:
        self._changes = changes
        self.state, self._path = state, None if path is None else Path(path)
        self._written = time.monotonic()
        self._behaviour = np.hstack([np.ravel(x) for x in (*rounded, state.history, state.point)])
        shapes = [(x.shape, x.dtype.name) for x in map(np.asarray, _plain(state))]
        numbers = [np.asarray(leaf).tolist() for leaf in jax.tree.leaves(exact)]
        self._digest = hashlib.sha256(repr((numbers, shapes)).encode()).hexdigest()

    def __enter__(self) -> Self:
        if self._path is not None and self._path.exists():
            self._resume(read_document(self._path, _FORMAT))
        self._write()  # a path that cannot be written shows now, before the work
        return self

    def __exit__(self, *_: object) -> None:
        self._write()

    def update(self, state: Training) -> None:
        """Hold `state`, and write it now and then in case the process is killed."""
        self.state = state
        if time.monotonic() - self._written > _SECONDS_BETWEEN_WRITES:
            self._write()

    def _resume(self, stored: dict[str, Any]) -> None:
        behaviour = decode_array(stored["behaviour"])
        digest, _, revision = stored["digest"].partition("-")
        revision = int(revision or FIRST_REVISION)
        if revision > REVISION:
            raise ValueError(f"{self._path} is from a newer mirrorjax. Upgrade to resume it.")
        if digest == self._digest and (changes := self._changes(revision)):
            raise ValueError(
                f"An earlier mirrorjax wrote {self._path}, and this one cannot go on from it: "
                f"{'; '.join(changes)}. It is kept, for that release to finish. To start afresh, "
                "move it away."
            )
        same = digest == self._digest and behaviour.shape == self._behaviour.shape
        if not (same and np.allclose(behaviour, self._behaviour, _ROUNDING, 0, equal_nan=True)):
            raise ValueError(
                f"{self._path} is the checkpoint of a call with other arguments. Choose another "
                "`checkpoint`, or delete it to start afresh."
            )
        fresh, structure = jax.tree.flatten(self.state)
        leaves = [
            jax.random.wrap_key_data(jnp.asarray(array), impl=jax.random.key_impl(like))
            if _is_key(like)
            else array
            for like, array in zip(fresh, map(decode_array, stored["state"]), strict=True)
        ]
        self.state = jax.tree.unflatten(structure, leaves)

    def _write(self) -> None:
        if self._path is not None:
            content = {
                "digest": f"{self._digest}-{REVISION}",  # which earlier releases refuse
                "behaviour": encode_array(self._behaviour),
                "state": [encode_array(leaf) for leaf in _plain(self.state)],
            }
            write_document(self._path, _FORMAT, content)
        self._written = time.monotonic()


def _plain(state: Training) -> list[Any]:
    """The leaves, with the keys of a noisy optimizer as numbers."""
    return [jax.random.key_data(x) if _is_key(x) else x for x in jax.tree.leaves(state)]


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
