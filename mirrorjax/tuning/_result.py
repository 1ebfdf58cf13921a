"""The result of tuning."""

import dataclasses
from typing import Any, final

import numpy as np

from mirrorjax.domains import PerPlayer
from mirrorjax.mirrors import AbstractMirror


@final
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Tuned:
    """A learner: `mj.play(game, tuned.mirror, start, rounds, **tuned.options)` runs it.

    Losses are means of natural logarithms, so a fall of 0.69 is a halving.
    """

    mirror: AbstractMirror | PerPlayer
    options: dict[str, Any]
    """`step_size`, or a flow's `rate`, and the `discount` and `temperature` if there were any."""
    loss: float
    """On the training members."""
    held_out_loss: float | None
    """On members that had no say in the result; None if there were none."""
    history: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    """Columns `iteration`, `loss`, `failed` (a share of members), and any `held_out_loss`."""
    baseline: "Tuned | None" = None
    """The untuned map at its own best step size: the figure to beat."""

    @property
    def step_size(self) -> Any:
        """In the form in which it was given; None for a flow."""
        return self.options.get("step_size")

    def __repr__(self) -> str:
        parts = [type(self.mirror).__name__]
        for name in ("loss", "held_out_loss"):
            if (value := getattr(self, name)) is not None:
                before = f" (baseline {getattr(self.baseline, name):.4g})" if self.baseline else ""
                parts.append(f"{name}={value:.4g}{before}")
        return f"Tuned({', '.join(parts)})"
