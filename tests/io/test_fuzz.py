"""A damaged file is read, or refused with its name: it never crashes a reader."""

import os
import random
import re

import jax
import numpy as np
import pytest

from mirrorjax.io import read_game, read_tntp
from tests.io import samples

TRIALS = int(os.environ.get("MIRRORJAX_FUZZ_TRIALS", "300"))
PIECES = [
    *(x.encode() for x in '{}",;:~<>\\/.-+e0%()#| \t\r\n\0\ufeff\u2212\u00b2\u0663'),
    *b"nan inf -1 1e999 1e-999 1e308 1/0 99999999999999999999 4000000 Origin sep=".split(),
    *(b"\xff", b"9" * 5000, b"{" * 5000),
]


def damaged(text, rng):
    parts = re.findall(rb"[\w.]+|\W", text.encode())
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(parts) + 1)
        end = start + rng.choice([0, 1, 1, 1, 5, 1000])
        parts[start:end] = rng.choice([[], parts[start:end] * 2, *[[rng.choice(PIECES)]] * 3])
    return b"".join(parts)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "sample"),
    [
        ("game.nfg", "OUTCOMES"),
        ("game.nfg", "PAYOFFS"),
        ("game.csv", "TABLE"),
        ("game.csv", "BIMATRIX"),
        ("net.tntp", "NET"),
        ("trips.tntp", "TRIPS"),
    ],
)
def test_damaged_files(tmp_path, name, sample):
    net, trips, path = tmp_path / "net.tntp", tmp_path / "trips.tntp", tmp_path / name
    net.write_text(samples.NET)
    trips.write_text(samples.TRIPS)
    rng, refusals = random.Random(0), []
    for _ in range(TRIALS):
        path.write_bytes(damaged(getattr(samples, sample), rng))
        try:
            read = read_tntp(net, trips) if path.suffix == ".tntp" else read_game(path)
        except ValueError as error:
            refusals.append(str(error))
        else:
            assert not any(np.isnan(leaf).any() for leaf in jax.tree.leaves(read))
    assert 0 < len(refusals) < TRIALS
    # Our own messages are short sentences, which Python's and NumPy's are not.
    ours = re.compile(rf"{re.escape(str(tmp_path))}.\w+\.\w+: .{{10,700}}[.?]")
    assert [message for message in refusals if not ours.fullmatch(message)] == []


def test_many_titles_above_a_wide_table_take_linear_time(tmp_path):
    (tmp_path / "game.csv").write_text("a\n" * 150_000 + "1," * 150_000)
    assert read_game(tmp_path / "game.csv").sizes == (1, 150_000)
