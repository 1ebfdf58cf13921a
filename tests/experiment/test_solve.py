import json

import numpy as np
import pytest

from tests.experiment.conftest import invoke, load

NFG = """NFG 1 R "A quarrel" { "Zoë" "[red]Bob" } { { "opera" "match" } { "opera" "match" } }
3 -3 -1 1 -1 1 0 0
"""
NET = """<NUMBER OF ZONES> 2
<NUMBER OF NODES> 2
<FIRST THRU NODE> 1
<NUMBER OF LINKS> 2
<END OF METADATA>
1 2 1 1 1 1 1 0 0 1 ;
1 2 1 1 2 0.5 1 0 0 1 ;
"""
TRIPS = "<NUMBER OF ZONES> 2\n<TOTAL OD FLOW> 5\n<END OF METADATA>\nOrigin 1\n2 : 5;\n"


def solved(*arguments):
    result = invoke("solve", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_a_gambit_file_and_a_table_are_solved_with_their_names(tmp_path):
    (tmp_path / "game.nfg").write_text(NFG, encoding="utf-8")
    (tmp_path / "game.csv").write_text(",opera,match\nopera,3,-1\nmatch,-1,0\n")
    for file in ("game.csv", "game.nfg"):
        data = solved(tmp_path / file)
        np.testing.assert_allclose(data["strategies"], [[0.2, 0.8]] * 2, atol=1e-12)
        np.testing.assert_allclose(data["payoffs"], [-0.2, 0.2], atol=1e-12)
        assert data["converged"] is True
        assert abs(data["gap"]) < 1e-12
        assert data["actions"] == [["opera", "match"]] * 2
    rows = [line.split() for line in invoke("solve", tmp_path / "game.nfg").stdout.splitlines()]
    assert ["Zoë", "opera", "0.2"] in rows
    assert ["[red]Bob", "match", "0.8"] in rows


def test_an_ambiguous_table_is_read_as_the_command_or_the_config_says(tmp_path):
    table, config = tmp_path / "game.tsv", tmp_path / "game.toml"
    table.write_text("3,3\t0,5\n5,0\t1,1\n")
    config.write_text('game.file = "game.tsv"\n')
    for file in (table, config):
        refusal = invoke("solve", file)
        assert refusal.exit_code == 2
        assert '`cells = "pairs"`' in refusal.stderr
        assert "`--cells pairs`" in refusal.stderr
        np.testing.assert_allclose(solved(file, "--cells", "numbers")["payoffs"], [1.1, -1.1])
    config.write_text('game = { file = "game.tsv", cells = "pairs" }\n')
    for arguments in ([table, "--cells", "pairs"], [config]):
        np.testing.assert_allclose(solved(*arguments)["payoffs"], [1, 1])


def test_a_game_without_an_equilibrium_exits_with_1(tmp_path):
    game = 'kind = "affine", matrix = [[0]], offset = [-1], domains = { kind = "orthant", n = 1 }'
    (tmp_path / "game.toml").write_text(f"game = {{ {game} }}")
    result = invoke("solve", tmp_path / "game.toml", "--json")
    data = json.loads(result.stdout)
    assert (result.exit_code, data["converged"], data["strategies"]) == (1, False, [[None]])


@pytest.fixture
def roads(tmp_path):
    """Two parallel links that take 1 + x and 2 + x, for 5 travellers."""
    (tmp_path / "Two_net.tntp").write_text(NET)
    (tmp_path / "Two_trips.tntp").write_text(TRIPS)
    return tmp_path / "Two_net.tntp"


def test_a_road_network_finds_its_trips(roads, tmp_path):
    data = solved(roads, "--tol", 1e-10)
    np.testing.assert_allclose(data["link_flows"], [3, 2], atol=1e-7)
    assert data["total_travel_time"] == pytest.approx(20)
    (tmp_path / "Two_trips.tntp").rename(tmp_path / "demand.tntp")
    assert "--trips FILE" in invoke("solve", roads).stderr
    assert "Converged: yes" in invoke("solve", roads, "--trips", tmp_path / "demand.tntp").stdout


def test_a_config_names_a_road_network(roads, command, tmp_path, no_figures):
    text = """
        measures = false
        game = { file = "Two_net.tntp", trips = "Two_trips.tntp" }
        mirror.kind = "entropy"
        play = { rounds = 200, step_size = 0.2 }
    """
    assert command(text).exit_code == 0
    np.testing.assert_allclose(load(tmp_path / "out").strategies, [3, 2], atol=1e-8)
    (tmp_path / "Two_trips.tntp").write_text(TRIPS.replace("5", "6"))
    assert "different config or game file" in command(text).stderr
    assert "add `trips" in command(text.replace(', trips = "Two_trips.tntp"', "")).stderr
