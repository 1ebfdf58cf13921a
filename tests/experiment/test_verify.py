from typer.testing import CliRunner

from mirrorjax.cli import app

CONFIG = """
measures = false
[game]
kind = "cournot"
intercept = [10.0]
unit_costs = [[1.0], [2.0]]
[mirror]
kind = "euclidean"
[flow]
times = 1
dt = 0.5
[verify]
"""


def verify(tmp_path, text):
    (tmp_path / "config.toml").write_text(text)
    return CliRunner().invoke(
        app, ["verify", str(tmp_path / "config.toml")], catch_exceptions=False
    )


def test_the_exit_code_follows_the_verdicts(tmp_path, command, no_figures):
    passed = verify(tmp_path, CONFIG)
    assert passed.exit_code == 0
    assert " 0 failed" in passed.stdout
    assert "does not apply" in passed.stdout
    # The true modulus is 2, so a faster decay must be rejected.
    failed = verify(tmp_path, CONFIG + "mu = 8")
    assert failed.exit_code == 1
    assert " 1 failed" in failed.stdout
    assert command(CONFIG + "mu = 8").exit_code == 1
    assert "<td>fail</td>" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_mistyped_key_is_one_line(tmp_path):
    result = verify(tmp_path, CONFIG + "horizn = 2")
    assert result.exit_code == 2
    assert result.stderr == "Error: `verify.horizn` is not a known key. Did you mean `horizon`?\n"
