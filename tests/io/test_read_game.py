import re

import numpy as np
import pytest

from mirrorjax.io import read_game

PAYOFFS = [[1.5, -2, 1234.25], [0.25, 3, -4]]
BARE = "1.5,-2,1234.25\n0.25,3,-4\n"
LABELLED = ",left,mid,right\nup,1.5,-2,1234.25\ndown,0.25,3,-4\n"
NAMES = (("up", "down"), ("left", "mid", "right"))


@pytest.fixture
def read(tmp_path):
    def read(content, name="game.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_game(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (BARE, None),
        ("\ufeff" + BARE.replace("\n", "\r\n"), None),
        (BARE.replace("\n", ",,\n"), None),
        (BARE.replace(",", "\t"), None),
        (BARE.replace(",", "   "), None),
        (BARE.replace("-", "\u2212"), None),
        ("1,5;-2;1.234,25\n0,25;3;-4", None),
        ('"1,5",-2,"1234,25"\n"0,25",3,-4', None),
        ('150%,(2),"1,234.25"\n.25,+3,-4e0', None),
        ("sep=;\n" + BARE.replace(",", ";"), None),
        ("Season 1; 2024\n" + BARE, None),
        ("# saved on day 3, 4\n" + BARE + "\nSource: made up\n", None),
        (",,,\n,1.5,-2,1234.25\n,,,\n,0.25,3,-4\n", None),
        (LABELLED, NAMES),
        ("row/column" + LABELLED, NAMES),
        (LABELLED[1:], NAMES),
        ("Payoffs, in euros\n\n" + LABELLED, NAMES),
        ("Payoffs;;;\n;;;\n" + LABELLED.replace(",", ";").replace(".", ","), NAMES),
        ("left,mid,right\n" + BARE, (None, NAMES[1])),
        ("up,1.5,-2,1234.25\ndown,0.25,3,-4", (NAMES[0], None)),
        (",0,1,2\n0,1.5,-2,1234.25\n1,0.25,3,-4", (("0", "1"), ("0", "1", "2"))),
        (",10,20,50\nup,1.5,-2,1234.25\ndown,0.25,3,-4", (NAMES[0], ("10", "20", "50"))),
        (LABELLED.replace("up", '"u\np"'), (("u p", "down"), NAMES[1])),
    ],
)
def test_a_spreadsheet_gives_the_same_game_as_bare_numbers(read, text, names):
    game = read(text)
    np.testing.assert_array_equal(game.matrix, PAYOFFS)
    assert game.action_names == names


@pytest.mark.parametrize("separator", [", ", ",\t", " , ", ",   ", "; ", " | "])
@pytest.mark.parametrize("corner", ["", "row"])
def test_padding_after_a_separator_is_no_part_of_a_name(read, separator, corner):
    game = read(f"{corner},left,right\nup,3,-1\ndown,0,2\n".replace(",", separator))
    np.testing.assert_array_equal(game.matrix, [[3, -1], [0, 2]])
    assert game.action_names == (("up", "down"), ("left", "right"))


def bimatrix(cell, separator, rows=(((3, 3), (0, 5)), ((5, 0), (1, 1)))):
    return "\n".join(separator.join(cell.format(*pair) for pair in row) for row in rows)


DILEMMA = [[[3, 0], [5, 1]], [[3, 5], [0, 1]]]


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t", " ", "   ", " | "])
@pytest.mark.parametrize(
    "cell", ["({}, {})", "({},{})", '"({}, {})"', "[{}, {}]", "( {} ; {} )", '"{}, {}"']
)
def test_a_textbooks_pairs_are_both_players_payoffs(read, cell, separator):
    rows = bimatrix(cell, separator).splitlines()
    labelled = '"",hush,tell\nquiet,{}\nconfess,{}'.replace(",", separator).format(*rows)
    np.testing.assert_array_equal(read("\n".join(rows)).tables, DILEMMA)
    np.testing.assert_array_equal(read(labelled).tables, DILEMMA)
    assert read(labelled).action_names == (("quiet", "confess"), ("hush", "tell"))


@pytest.mark.parametrize(
    ("text", "tables"),
    [
        *[(bimatrix("{}, {}", separator), DILEMMA) for separator in ("\t", ";", "; ", "  ", "|")],
        ("1,-1\t-1,1", [[[1, -1]], [[-1, 1]]]),
        ("0.5,2;1,0.125", [[[0.5, 1]], [[2, 0.125]]]),
        ("(1,5; \u22122)\t(0; 0,25)", [[[1.5, 0]], [[-2, 0.25]]]),
    ],
)
def test_one_cell_that_is_no_number_shows_that_all_are_pairs(read, text, tables):
    np.testing.assert_array_equal(read(text).tables, tables)


@pytest.mark.parametrize(
    ("cell", "separator"), [('"{},{}"', ","), ("{},{}", "\t"), ("{},{}", ";"), ("{},{}", " ")]
)
def test_where_decimal_commas_are_as_likely_the_user_chooses(read, cell, separator):
    text = bimatrix(cell, separator)
    with pytest.raises(ValueError, match=r"'3,3' could be .* decimal comma.*`cells=.pairs.`"):
        read(text)
    np.testing.assert_array_equal(read(text, cells="pairs").tables, DILEMMA)
    np.testing.assert_array_equal(read(text, cells="numbers").matrix, [[3.3, 0.5], [5, 1.1]])


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("game.csv", "pairs", "'1.5' is not a pair"),
        ("game.csv", "both", "`cells` must be"),
        ("game.nfg", "pairs", "`cells` is only for .csv"),
    ],
)
def test_a_choice_that_does_not_fit_is_refused(read, name, cells, message):
    with pytest.raises(ValueError, match=message):
        read(BARE, name, cells=cells)


@pytest.mark.parametrize(
    ("text", "payoffs"),
    [
        ("7", [[7]]),
        ("1,2", [[1, 2]]),
        ("1, 2\n3, 4", [[1, 2], [3, 4]]),
        ("1\n2", [[1], [2]]),
        ("0.125,1.250", [[0.125, 1.25]]),
        ("1,5\t0,05", [[1.5, 0.05]]),
        ("1,5%;2,5%", [[0.015, 0.025]]),
        ("1 234, 2 345, 3 456", [[1234, 2345, 3456]]),
        ('"(1,234.5)",2', [[-1234.5, 2]]),
    ],
)
def test_small_tables(read, text, payoffs):
    np.testing.assert_array_equal(read(text, "GAME.TXT").matrix, payoffs)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1;1,234\n2;3", "line 1, column 2: '1,234' could be 1234 or 1.234"),
        ("1;2\n1.234;3", "line 2, column 1: '1.234' could be 1.234 or 1234"),
        ("1,5;2\n2.5;3", "'1,5' has a decimal comma, but line 2, column 1: '2.5'"),
        ("(3, 3);(0, 5)\n(5, 0);1", "line 2, column 2: '1' is not a pair of payoffs"),
        ('"(1,234)","(2,500)"', "could be two players' payoffs or one number"),
        ("(1, 2, 3);(4, 5, 6)", "is not a finite number"),
        ("1,x,3\n4,5,6", "line 1, column 2: 'x' is not a finite number"),
        ("O.5,2\n4,5", "line 1, column 1: 'O.5'"),
        ("$1,2\n$4,5", "'$1' is not a finite number"),
        ("nan,nan\n4,5", "'nan' is not a finite number"),
        ("1,1e999\n4,5", "'1e999' is not a finite number"),
        (",2,7\n4,5,6", "line 1, column 1: '' is empty"),
        ("1,2,3\n\n4,5\n", "line 3 ends at column 2"),
        (LABELLED + "stay,,,\n", "line 4, column 1: 'stay' begins a row with no numbers"),
        (LABELLED.replace("up", "stay\nup"), "'stay' stands between the labels and the payoffs"),
        (LABELLED + "Total,1,2,3\n", "'Total' looks like a summary"),
        (LABELLED.replace("down", "up"), "line 3, column 1: 'up' is an empty or repeated label"),
        ("id,a,b\n1,5,6\n2,7,8\n3,9,0", "could be labels or payoffs"),
        ("a,b\n" + BARE, "one label too few"),
        ("", "no numbers were found"),
        ("é,1".encode("cp1252"), "not UTF-8"),
    ],
)
def test_doubtful_tables_are_refused_with_the_place(read, text, message):
    with pytest.raises(ValueError, match=re.escape(message)) as error:
        read(text)
    assert "game.csv: " in str(error.value)


def test_npy(tmp_path):
    np.save(tmp_path / "game.npy", np.asfortranarray(PAYOFFS, ">f4"))
    np.testing.assert_array_equal(read_game(str(tmp_path / "game.npy")).matrix, PAYOFFS)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[{}]]), "not a complete array of numbers"),
        (np.ones((2, 2, 2)), "shape .rows, columns."),
        (np.ones((2, 2), complex), "real numbers"),
        (np.array([[np.nan]]), "must be finite"),
    ],
)
def test_npy_must_be_a_real_matrix(tmp_path, array, message):
    np.save(tmp_path / "game.npy", array)
    with pytest.raises(ValueError, match=message):
        read_game(tmp_path / "game.npy")


def test_size_limits(tmp_path, read):
    np.lib.format.open_memmap(tmp_path / "big.npy", "w+", np.int8, (5001, 5000))
    with pytest.raises(ValueError, match="at most 25,000,000"):
        read_game(tmp_path / "big.npy")
    with pytest.raises(ValueError, match="not a complete array"):
        read((tmp_path / "big.npy").read_bytes()[:200], "cut.npy")
    with pytest.raises(ValueError, match="at most 1,048,576 cells"):
        read(("0," * 2000 + "\n") * 600)
    with pytest.raises(ValueError, match="at most 32,000,000"):
        read(bytes(32_000_001))


def test_unknown_suffix(read):
    with pytest.raises(ValueError, match=r"games are read from \.csv"):
        read(BARE, "game.xlsx")
