"""Answers computed independently of mirrorjax; each case in `reference.json` names its method."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import mirrorjax as mj

_CASES = json.loads(Path(__file__).with_suffix(".json").read_text())["cases"]


def _convert(value):
    if isinstance(value, dict):
        return SimpleNamespace(**{key: _convert(each) for key, each in value.items()})
    if isinstance(value, list):
        try:
            return np.array(value, float)
        except (TypeError, ValueError):
            return [_convert(each) for each in value]
    return value


def case(name):
    """The inputs and outputs of a case, with arrays as attributes."""
    return _convert(_CASES[name]["inputs"]), _convert(_CASES[name]["outputs"])


def cournot(given):
    """The game and mirror maps of a Cournot case."""
    game = mj.games.cournot(given.M, np.stack([given.p1, given.p2]))
    return game, mj.PerPlayer(mj.Quadratic(given.A1), mj.Quadratic(given.A2))


def bimatrix(given):
    """The game of a case given by cost matrices."""
    return mj.games.normal_form(-given.C1, -given.C2)
