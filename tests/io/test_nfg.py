import json
import re

import jax
import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax.io import read_game, write_nfg
from tests.io.data import DATA, needs_data

HEAD = 'NFG 1 R "t" { "1" "2" } { 2 2 }\n'
TENSORS = [[[1, 5], [3, 7]], [[2, 6], [4, 8]]]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "game.nfg").write_bytes(text.encode())
        return read_game(tmp_path / "game.nfg")

    return read


@pytest.fixture
def rewrite(tmp_path):
    def rewrite(game):
        write_nfg(game, tmp_path / "copy.nfg", title='a "copy"')
        return read_game(tmp_path / "copy.nfg")

    return rewrite


def payoffs_and_nash_conv(tensors, strategies):
    payoffs, gains = [], []
    for player, tensor in enumerate(tensors):
        others = [x for i, y in enumerate(strategies) if i != player for x in (y, [i])]
        earned = np.einsum(tensor, range(len(strategies)), *others, [player])
        payoffs.append(earned @ strategies[player])
        gains.append(earned.max() - payoffs[-1])
    return payoffs, sum(gains)


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "1 2 3 4 5 6 7 8",
        "\ufeff" + HEAD.replace("\n", "\r\n").lower() + "+1\t2. 3e0 .4E+1 10/2 6.0 7 8\r\n",
        'NFG 1 D "" {"1""2"}{{"a""b"}{"x""x"}}"a {\n 3 \\" comment"1 2 3 4 5 6 7 8',
        HEAD + '{ { "" 7, 8 } {"b" 1 2} { "" 5, 6 } { "unused" 0 0 } { "" 3,4 } } 2 5 3 1',
    ],
)
def test_both_forms(read, text):
    game = read(text)
    np.testing.assert_array_equal(game.tensors, TENSORS)
    assert game.player_names == ("1", "2")


def test_outcome_zero_pays_nothing(read):
    game = read(HEAD + '{ { "" 1/3 -2 } } 0 1 1 0')
    np.testing.assert_array_equal(game.tensors, [[[0, 1 / 3], [1 / 3, 0]], [[0, -2], [-2, 0]]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "1 2 3 4\n5 6 7\n", "line 3: a game of shape (2, 2) needs 8 payoffs, but the file"),
        (HEAD + "1 2 3 4 5 6 7 8\n9", "needs 8 payoffs, but the file goes on with '9'"),
        (HEAD + "1 2 3 x 5 6 7 8", "line 2: expected a finite payoff"),
        (HEAD + "1,5 2 3 4 5 6 7", "found ','"),
        *((HEAD + f"{x} 2 3 4 5 6 7 8", f"found '{x}'") for x in ("1/0", "1e999", "nan", "1_0")),
        (HEAD + f"{10**400}/3 2 3 4 5 6 7 8", "expected a finite payoff"),
        (HEAD + '{ { "" 1 2 } }\n1 1 2 1', "line 3: expected an outcome's number"),
        (HEAD + '{ { "" 1 2 3 } } 1 1 1 1', "one payoff for each of the 2 players"),
        (HEAD + '{ { "" 1 2 } } 1 1 1', "needs 4 outcome numbers"),
        (HEAD + '"open 1 2', "line 2: a quote opens here and never closes"),
        (HEAD.replace("2 2", "2"), "2 players are named, but strategies are given for 1"),
        (HEAD.replace("2 2", "2 0"), "a number of strategies"),
        (HEAD.replace("2 2", '{ "a" } { }'), "at least one strategy"),
        (HEAD.replace("2 2", "1000000 1000000"), "has 2,000,000,000,000 payoffs"),
        (HEAD.replace('"1"', '"1" ' * 40), "at most 32 players"),
        ('NFG 1 R "" { } { }', "at least one player"),
        ('EFG 2 R "tree"', "in strategic form, but found 'EFG'"),
        ("", "but the file ends"),
    ],
)
def test_errors_give_the_line_and_the_cause(read, text, message):
    with pytest.raises(ValueError, match=re.escape(message)) as error:
        read(text)
    assert "game.nfg: line " in str(error.value)


@pytest.mark.parametrize("sizes", [(3,), (2, 1), (2, 3, 4)])
def test_writing_keeps_every_bit_and_name(rewrite, sizes):
    random = np.random.default_rng(0)
    shape = (len(sizes), *sizes)
    tensors = random.normal(size=shape) * 10.0 ** random.integers(-300, 300, shape)
    names = ('say "hi"', "ends in \\", '\\"{é}\\\\n\n', "")
    game = mj.games.normal_form(
        *tensors, players=names[: len(sizes)], actions=[names[:size] for size in sizes]
    )
    copy = rewrite(game)
    np.testing.assert_array_equal(copy.tensors, tensors)
    assert (copy.player_names, copy.action_names) == (game.player_names, game.action_names)


def test_games_of_one_matrix_are_written_for_two_players(rewrite):
    matrix = np.array([[0.0, 3.0], [1.0, 2.0]])
    copy = rewrite(mj.games.zero_sum(matrix, actions=[["up", "down"], None]))
    np.testing.assert_array_equal(copy.tensors, [matrix, -matrix])
    assert copy.action_names == (("up", "down"), ("1", "2"))
    copy = rewrite(mj.games.symmetric(matrix, actions=["hawk", "dove"]))
    np.testing.assert_array_equal(copy.tensors, [matrix, matrix.T])
    assert copy.action_names == (("hawk", "dove"),) * 2


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "game.nfg").write_text("old")
    for game, message in [
        (mj.games.cournot([1.0], [[0.0]]), "must be a finite game"),
        (mj.games.zero_sum(np.ones((3, 2, 2))), "is a batch"),
        (jax.jit(mj.games.zero_sum)(np.full((2, 2), np.nan)), "not finite"),
        (mj.games.zero_sum(np.ones((2000, 1001))), "at most 4,000,000"),
        (mj.games.symmetric([[1]], actions=["\ud800"]), "can't encode"),
    ]:
        with pytest.raises(ValueError, match=message):
            write_nfg(game, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with pytest.raises(FileNotFoundError, match=r"absent.game\.nfg"):
        write_nfg(mj.games.matching_pennies(), tmp_path / "absent" / "game.nfg")


def test_arrays_of_nashpy_and_openspiel_need_no_conversion():
    bimatrix = np.array([[3, 3], [2, 5], [0, 6]]), np.array([[3, 2], [2, 6], [3, 1]])
    stacked = np.random.default_rng(0).normal(size=(3, 3, 2, 4))
    for tensors in (bimatrix, stacked):
        game = mj.games.normal_form(*tensors)
        y = game.sample(jax.random.key(0))
        payoffs, nash_conv = payoffs_and_nash_conv(tensors, game.split(y))
        np.testing.assert_allclose([*game.payoffs(y), game.gap(y)], [*payoffs, nash_conv])


@needs_data
def test_gambits_files_match_gambit_and_survive_writing(rewrite):
    expected = json.loads((DATA / "nfg" / "expected.json").read_text())["games"]
    assert set(expected) == {path.name for path in (DATA / "nfg").glob("*.nfg")}
    for name, facts in expected.items():
        game = read_game(DATA / "nfg" / name)
        tensors = np.array(game.tensors)
        assert list(game.sizes) == facts["shape"], name
        for profile, power in ("uniform", 0), ("ramp", 1):
            weights = [np.arange(1, size + 1) ** power for size in game.sizes]
            payoffs, nash_conv = payoffs_and_nash_conv(tensors, [x / x.sum() for x in weights])
            wanted = [*facts[profile]["payoffs"], facts[profile]["nash_conv"]]
            np.testing.assert_allclose([*payoffs, nash_conv], wanted, 1e-12, 1e-12, err_msg=name)
        stable = np.all([x == x.max(i, keepdims=True) for i, x in enumerate(tensors)], 0)
        assert np.argwhere(stable).tolist() == sorted(facts["pure_equilibria"]), name
        copy = rewrite(game)
        np.testing.assert_array_equal(copy.tensors, tensors, name)
        assert (copy.player_names, copy.action_names) == (game.player_names, game.action_names)


@needs_data
def test_openspiels_tables():
    soccer, bots = (read_game(DATA / "tables" / x) for x in ("soccer.csv", "rrps_43_bots.csv"))
    assert (soccer.sizes, bots.sizes) == ((10, 10), (43, 43))
    np.testing.assert_allclose(soccer.matrix + soccer.matrix.T, 1)
