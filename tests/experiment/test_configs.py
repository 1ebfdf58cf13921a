"""Configs as people write them, and as nobody should."""

import copy
import os
import random
import re
import tomllib

import pytest

from mirrorjax.experiment import Experiment, in_toml
from mirrorjax.experiment._batch import Batch
from mirrorjax.experiment._config import read_config
from mirrorjax.experiment._kinds import kinds_of
from mirrorjax.experiment._sweep import Sweep
from mirrorjax.experiment._toml import as_toml
from tests.experiment.conftest import invoke, load

CLEAN = """# Café
precision = "float64"
[game]
file = "données/jeu.csv"
[mirror]
kind = "log_barrier"
[play]
rounds = 3
step_size = 0.1
oracle = { kind = "pure_actions" }
record = ["average_gap"]
"""
FUZZED = int(os.environ.get("MIRRORJAX_FUZZ", "150"))


def test_the_starter_runs_and_replaces_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "mirrorjax run experiment.toml" in invoke("init").stdout
    assert "exists" in invoke("init").stderr
    monkeypatch.setenv("COLUMNS", "40")
    result = invoke("run", "experiment.toml")
    assert result.exit_code == 0
    assert len(re.findall(r"e-0\d +-\d\.\d\d *$", result.stdout, re.M)) == 3  # no row is cut
    gaps = load(tmp_path / "results" / "experiment").average_gap.median("start")
    assert (gaps[:, -1] < gaps[:, 0] / 3).all()
    assert (tmp_path / "results" / "experiment" / "portrait.png").exists()


def test_help_does_not_import_jax(spawn):
    report = "import atexit, sys; atexit.register(lambda: print('jax' in sys.modules))"
    printed = spawn("--help", first=report).communicate(timeout=100)[0]
    assert "solve" in printed
    assert printed.endswith("False\n")


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("[game]\nfile", "[Game]\nFILE").replace("float64", "Float64"),
        CLEAN.replace("log_barrier", "LogBarrier").replace("pure_actions", "pure-actions"),
        CLEAN.replace("average_gap", "Average gap"),
        CLEAN.replace('"données/jeu.csv"', "'données\\jeu.csv'"),
    ],
    ids=["bom", "crlf", "cr", "keys", "kinds", "records", "windows path"],
)
def test_a_config_reads_as_the_clean_one_does(tmp_path, saved):
    (tmp_path / "données").mkdir()
    (tmp_path / "données" / "jeu.csv").write_text("2,-1\n-1,1\n")
    (tmp_path / "config.toml").write_bytes(saved.encode())
    config = read_config(tmp_path / "config.toml")
    built = Batch.build(config, Sweep(())).arguments
    names = [type(built[name]).__name__ for name in ("mirror", "oracle")]
    assert (names, built["record"]) == (["LogBarrier", "PureActions"], ["average_gap"])
    assert built["game"].payoffs([1, 0, 1, 0]).tolist() == [2, -2]
    assert config.settings.precision == "float64"


def test_messages_of_the_api_are_respelled():
    message = "Use `mj.oracles.OnePoint`, `mj.Simplex(3)`, `diffrax.Euler()` or `lazy=False`."
    assert in_toml(message) == (
        'Use `{ kind = "one_point" }`, `{ kind = "simplex", ... }`, `"euler"` or `lazy = false`.'
    )


SEEDS = [
    """
    game = { kind = "zero_sum", payoffs = [[2, -1], [-1, 1]], players = ["a", "b"] }
    mirror = [{ kind = "tsallis", q = 0.5 }, { kind = "entropy" }]
    sweep = { "play.discount" = [0, 0.1], starts = 2, seeds = 2 }
    [play]
    rounds = { log = [1, 10, 3] }
    step_size = { kind = "power_law", scale = 1, power = 0.5 }
    oracle = { kind = "bandit", exploration = 0.1 }
    lazy = true
    record = ["gap"]
    """,
    """
    seed = 1
    chunk_size = 2
    mirror = { kind = "quadratic", matrix = [[1]] }
    sweep = { starts = [[1, 2], [3, 4]], "game.offset" = [[0, 1], [1, 0]] }
    verify = { horizon = 1 }
    [game]
    kind = "affine"
    matrix = [[1, 0], [0, 1]]
    domains = [{ kind = "reals", n = 1 }, { kind = "reals", n = 1 }]
    [flow]
    times = [0, 1]
    dt = 0.1
    solver = "euler"
    rate = { per_player = [1, 2] }
    noise = { kind = "additive", sigma = 0.1 }
    """,
]
ODD = [0, -1, 3, 0.5, 1e308, 2**62, float("nan"), float("inf"), True, "", "x", [], [[]], {}]
ODD += [[1, "a"], [1, [2]], [{}], [True, False], [0.5, 2], {"file": "."}, {"linear": [0, 1, 2]}]
ODD += [{"per_player": []}, {"per_player": [1]}, {"kind": 1}, {"kind": "scores", "scores": 1}]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def mutant(seed):
    dice = random.Random(seed)
    content = tomllib.loads(dice.choice(SEEDS))
    holder, key = dice.choice(list(places(content)))
    other, name = dice.choice(list(places(tomllib.loads(dice.choice(SEEDS)))))
    if (move := dice.random()) < 0.1:
        del holder[key]
    elif move < 0.2:
        holder[name if isinstance(holder, dict) else key] = other[name]
    elif key == "kind" and move < 0.8:
        holder[key] = dice.choice([x for y in ("game", "mirror", "oracle") for x in kinds_of(y)])
    elif move < 0.9:
        holder[key] = copy.deepcopy(dice.choice(ODD))
    text = "\n".join(f"{key} = {as_toml(value)}" for key, value in content.items())
    text = bytearray(re.sub(r"(\w+\.\w+) =", r'"\1" =', text).encode())
    if move >= 0.9:
        text[dice.randrange(len(text))] = dice.randrange(256)
    return bytes(text)


def test_any_config_is_read_or_refused_in_toml(tmp_path):
    path, wrong, refused = tmp_path / "config.toml", [], 0
    for seed in range(FUZZED):
        path.write_bytes(mutant(seed))
        try:
            Experiment.prepare(path, tmp_path / "out")
        except (ValueError, OSError) as error:
            refused += 1
            message = in_toml(str(error))
            unclear = not re.search(r"`|TOML|UTF-8|\[\w+\]|" + re.escape(tmp_path.name), message)
            if unclear or re.search(r"mj\.|jax\.|\b(None|True|False)\b|Array\(|': ", message):
                wrong.append(f"{seed}: {message}")
        except Exception as error:
            wrong.append(f"{seed}: {error!r}")
    assert not wrong, "\n".join(wrong)
    assert FUZZED / 2 < refused < FUZZED
